import { EMPTY, from, mergeMap, type Observable, ReplaySubject, type SchedulerLike, Subscription } from "rxjs";
import { attempt } from "../../core/attempt.js";
import { timeOn } from "../../core/time.js";
import type { Exit } from "../../io/child.js";
import { type CommandOptions, type RunningCommand, startCommand } from "../../io/command.js";
import type { EventOf } from "../../mapping/event.js";
import type { DeployEnd, DeployNews } from "../cluster/news.js";

export interface Command extends Pick<RunningCommand, "stdin" | "stdout" | "stderr"> {
  exit: Promise<EventOf<"exit">>;
}

/** How long a command may take to stop before the user is told that it is being waited for, and before it is killed. */
const NOTICE_MS = 2000;
const KILL_MS = 5 * 60_000;
/** `timeout` and `npm run` pass a signal on that we have had already. A copy within this time is no second signal. */
const SAME_SIGNAL_MS = 250;

/** Stops the command when the user or a limit asks for that, and gives its clean-up the time that it needs. */
export class Stopper {
  /** What the run should know of it. */
  readonly news = new ReplaySubject<DeployNews>();
  readonly #abort = new AbortController();
  /** Aborts once the run is being stopped, by a signal or by a limit of ours. */
  readonly signal = this.#abort.signal;
  readonly #timers = new Subscription();
  /** The first request to stop, if there has been one. */
  #request: { signal: NodeJS.Signals; at: number } | undefined;
  #command: RunningCommand | undefined;

  constructor(
    private readonly scheduler: SchedulerLike,
    private readonly notify: (message: string) => void,
  ) {}

  /** Starts the command. If a request to stop has come first, gives one that has ended by that signal, with no output. */
  async start(words: readonly string[], options: CommandOptions, onExit?: (exit: Exit) => void): Promise<Command> {
    const ended = (exit: Exit): EventOf<"exit"> => {
      this.#command = undefined;
      attempt(() => onExit?.(exit));
      // A command that catches the signal and exits with a code was interrupted all the same.
      return { type: "exit", code: exit.code, signal: exit.signal ?? this.#request?.signal ?? null };
    };
    const signal = this.#request?.signal;
    if (signal)
      return { stdin: null, stdout: EMPTY, stderr: EMPTY, exit: Promise.resolve(ended({ code: null, signal })) };
    this.#command = await startCommand(words, options);
    if (this.#request) this.#command.signal(this.#request.signal);
    return { ...this.#command, exit: this.#command.exit.then(ended) };
  }

  /** The news with which a command ends. `unsaid` gives what its steps have left unsaid, once they have ended. */
  endOf({ exit }: Command, unsaid?: (code: number | null) => Omit<DeployEnd, "is" | "how">): Observable<DeployNews> {
    const newsOf = ({ code, signal }: EventOf<"exit">): DeployNews[] => {
      const end = unsaid?.(code);
      if (!signal) return [{ ...end, is: "ended", how: this.#request ? "stopped" : code ? "finished" : "succeeded" }];
      const ended: DeployNews = { ...end, is: "ended", how: "stopped", error: undefined };
      return this.#request ? [ended] : [{ is: "interrupted", signal }, ended];
    };
    return from(exit).pipe(mergeMap(newsOf));
  }

  /** Takes a signal that was sent to this process. */
  onSignal(signal: NodeJS.Signals): void {
    this.news.next({ is: "interrupted", signal });
    if (!this.#request) {
      this.#begin(signal);
      this.#command?.forward(signal);
    } else if (this.scheduler.now() - this.#request.at > SAME_SIGNAL_MS) this.#kill("at a second signal");
  }

  /** Stops the command as Ctrl-C would. As an `Actor` does, names what it stopped, if this was the first request. */
  readonly interrupt = (): string | undefined => {
    if (this.#request) return undefined;
    this.#begin("SIGINT");
    this.#command?.signal("SIGINT");
    return "the command";
  };

  warn(message: string): void {
    this.news.next({ is: "step", step: { time: timeOn(this.scheduler), changes: [{ kind: "warning", message }] } });
  }

  /** Ends whatever was still being prepared, and the timers. */
  close(): void {
    this.#abort.abort();
    this.#timers.unsubscribe();
  }

  #begin(signal: NodeJS.Signals): void {
    this.#request = { signal, at: this.scheduler.now() };
    this.#abort.abort();
    const notice = "waiting for the command to clean up; it is killed at a second signal, or after five minutes";
    this.#timers.add(this.scheduler.schedule(() => this.#command && this.notify(notice), NOTICE_MS));
    this.#timers.add(this.scheduler.schedule(() => this.#kill("after five minutes"), KILL_MS));
  }

  #kill(when: string): void {
    if (!this.#command) return;
    this.warn(`the command was killed ${when}, before its clean-up had ended`);
    this.#command.signal("SIGKILL");
  }
}
