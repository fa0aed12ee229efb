import { EMPTY, ReplaySubject, type SchedulerLike, Subscription } from "rxjs";
import { timeOn } from "../../core/time.js";
import type { RunningCommand } from "../../io/command.js";
import type { DeployNews } from "../cluster/news.js";

/** How long a command may take to stop before the user is told that it is being waited for, and before it is killed. */
const NOTICE_MS = 2000;
const KILL_MS = 5 * 60_000;
/** `timeout` and `npm run` pass a signal on that we have had already. A copy within this time is no second signal. */
const SAME_SIGNAL_MS = 250;

/** Stops the command when the user or a limit asks for that, and gives its clean-up the time that it needs. */
export class Stopper {
  /** What the run should know of it. */
  readonly news = new ReplaySubject<DeployNews>();
  /** The first request to stop, if there has been one. */
  request: { signal: NodeJS.Signals; at: number } | undefined;
  readonly #abort = new AbortController();
  readonly #timers = new Subscription();
  #command: RunningCommand | undefined;

  constructor(
    private readonly scheduler: SchedulerLike,
    private readonly notify: (message: string) => void,
  ) {}

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  /** Starts the command. If a request to stop has come first, gives one that has ended by that signal, with no output. */
  async start(launch: () => Promise<RunningCommand>): Promise<Omit<RunningCommand, "signal" | "forward">> {
    const signal = this.request?.signal;
    if (signal) return { stdin: null, stdout: EMPTY, stderr: EMPTY, exit: Promise.resolve({ code: null, signal }) };
    const command = await launch();
    this.#command = command;
    if (this.request) command.signal(this.request.signal);
    command.exit.then(() => {
      this.#command = undefined;
      this.#timers.unsubscribe();
    });
    return command;
  }

  /** Takes a signal that was sent to this process. */
  onSignal(signal: NodeJS.Signals): void {
    const { request } = this;
    this.news.next({ is: "interrupted", signal });
    if (this.#begin(signal)) this.#command?.forward(signal);
    else if (request && this.scheduler.now() - request.at > SAME_SIGNAL_MS) this.#kill("at a second signal");
  }

  /** Stops the command as Ctrl-C would. Says whether this was the first request. */
  stop(): boolean {
    const first = this.#begin("SIGINT");
    if (first) this.#command?.signal("SIGINT");
    return first;
  }

  warn(message: string): void {
    this.news.next({ is: "step", step: { time: timeOn(this.scheduler), changes: [{ kind: "warning", message }] } });
  }

  /** Ends whatever was still being prepared, and the timers. */
  close(): void {
    this.#abort.abort();
    this.#timers.unsubscribe();
  }

  #begin(signal: NodeJS.Signals): boolean {
    if (this.request) return false;
    this.request = { signal, at: this.scheduler.now() };
    this.#abort.abort();
    const notice = "waiting for the command to clean up; it is killed at a second signal, or after five minutes";
    this.#timers.add(this.scheduler.schedule(() => this.#command && this.notify(notice), NOTICE_MS));
    this.#timers.add(this.scheduler.schedule(() => this.#kill("after five minutes"), KILL_MS));
    return true;
  }

  #kill(when: string): void {
    if (!this.#command) return;
    this.warn(`the command was killed ${when}, before its clean-up had ended`);
    this.#command.signal("SIGKILL");
  }
}
