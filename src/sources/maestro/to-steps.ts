import { LRUCache } from "lru-cache";
import { filter, map, type OperatorFunction, pipe } from "rxjs";
import type { Limits } from "../../core/limits.js";
import { detach } from "../../core/text.js";
import { countdown, DEFAULT_QUIET_MS, type QuietOptions, readTime, timeOn } from "../../core/time.js";
import { transform } from "../../core/transform.js";
import type { WarningOptions } from "../../core/warning.js";
import { DOUBTS, type Step } from "../../engine/model/change.js";
import type { ReportOptions } from "../../engine/model/state.js";
import { PlanWriter } from "../../engine/writer.js";
import { type Entry, timeOfEntry } from "../../io/log/prefix.js";
import { InputFilter, neverSeen } from "../capture/filter.js";
import type { LogFormat } from "../capture/log-format.js";
import { Attempts } from "./attempts.js";
import { isBundleEvent } from "./bundle-protocol.js";
import { type MaestroMessage, readMessage } from "./message.js";
import { Resource } from "./resource.js";
import { type Answer, isOlder, type Request, type Signal } from "./signal.js";

/** Options of {@link toMaestroReports}. */
export interface MaestroOptions extends Omit<ReportOptions, "desired">, QuietOptions, WarningOptions, Limits {
  /** The consumer to follow. Default: the first that is met; any other then keeps the outcome from being Succeeded. */
  consumer?: string;
  /**
   * Work that must be seen before the first verdict: a number of UIDs or bundles, or names, each a UID, a bundle's id,
   * `Kind/name` or `Kind/namespace/name`. Default: whatever comes first.
   */
  expect?: number | readonly string[];
  /** Fails work that has not settled this long after it was asked for, or has not been asked for this long after the start. */
  timeoutMs?: number;
}

/** Settled resources past this many are forgotten, oldest first. */
const MAX_RESOURCES = 50_000;
/** With `keepPlans`, so are deleted ones past this many. They serve only to know a message that is sent again. */
const MAX_GONE = 1000;
/** Statuses that came before their content, which may never come, are held within these bounds. The oldest go first. */
const HELD = { max: 10_000, maxSize: 32 * 1024 * 1024 };

const TOPIC = /^(\S{0,600}\/(?:content|status|sourceevents|agentevents))(?: |$)/;
const PAYLOAD = /"resourceGenerationID"|events \{/;

/** The output of `mosquitto_sub -v`, or CloudEvents in their structured form. */
export const maestroFormat: LogFormat = {
  name: "maestro",
  recognises: ({ text, json }) => (json ? isBundleEvent(json.type) : PAYLOAD.test(text) && TOPIC.test(text)),
  toSteps: (options) =>
    pipe(
      map(messageOf),
      filter((message) => message !== undefined),
      toSteps({ ...options, consumer: options.only }),
    ),
};

function messageOf(entry: Entry): (MaestroMessage & { line: number }) | undefined {
  const { text, json, line } = entry;
  const [head = "", topic = ""] = json ? [] : (TOPIC.exec(text) ?? []);
  if (!json && !topic) return undefined;
  const payload = json ?? text.slice(head.length);
  // An id that is cut from the topic must not keep the line's whole chunk alive.
  return { topic: detach(topic), payload: payload === "(null)" ? "" : payload, line, time: timeOfEntry(entry) };
}

/** Maps Maestro's messages to steps. A plan lasts from a request until all work has settled and gone quiet. */
export function toSteps(options: MaestroOptions): OperatorFunction<MaestroMessage & { line?: number }, Step> {
  const { quietMs = DEFAULT_QUIET_MS, timeoutMs = Infinity, scheduler, keepPlans, expect = 1 } = options;
  return transform((emit, subscription) => {
    const plan = new PlanWriter(emit);
    const attempts = new Attempts(plan);
    const inputs = new InputFilter(plan, "consumer", options.consumer, options);
    const held = new LRUCache<string, Answer>(HELD);
    const resources = new Map<string, Resource>();
    const gone = new LRUCache<string, true>({
      max: MAX_GONE,
      dispose: (_, id, why) => why === "evict" && resources.delete(id),
    });
    const missing = new Set(typeof expect === "number" ? [] : expect);
    /** How many more resources must be seen. */
    let wanted = typeof expect === "number" ? expect : 0;
    let count = 0;
    const expecting = (): boolean => missing.size > 0 || wanted > 0;

    const close = (doubt?: string): void => {
      plan.doubt(doubt);
      attempts.close();
      plan.flush(timeOn(scheduler));
    };
    const awaitQuiet = countdown(quietMs, close, subscription, scheduler);
    const endStep = (time = timeOn(scheduler)): void => {
      if (keepPlans) attempts.rollOverIfLarge();
      plan.flush(time);
      awaitQuiet(!!attempts.stage && attempts.unsettled.size === 0 && !expecting());
    };

    const giveUp = (): void => {
      if (!expecting()) return;
      attempts.open();
      const what = missing.size > 0 ? [...missing].join(", ") : `${wanted} of ${expect} expected resources`;
      const hint = "content that was sent before the watch began cannot be seen";
      plan.write(neverSeen(`timed out with no content seen for ${what}; ${hint}`));
      missing.clear();
      wanted = 0;
      endStep();
    };
    countdown(timeoutMs, giveUp, subscription, scheduler)(true);

    const addResource = (id: string): Resource => {
      for (const [oldest, { settled }] of resources.size >= MAX_RESOURCES ? resources : []) {
        if (settled) resources.delete(oldest);
        if (resources.size < MAX_RESOURCES * 0.9) break;
      }
      const expire = (): void => {
        resource.timeOut();
        endStep();
      };
      const resource = new Resource(id, attempts, countdown(timeoutMs, expire, subscription, scheduler));
      resources.set(id, resource);
      wanted--;
      return resource;
    };

    const ask = (request: Request): void => {
      const resource = resources.get(request.id) ?? addResource(request.id);
      if (!resource.ask(request)) return;
      missing.delete(request.id);
      for (const { ref } of request.targets) {
        missing.delete(`${ref.Kind}/${ref.name}`);
        missing.delete(`${ref.Kind}/${ref.namespace}/${ref.name}`);
      }
      const answer = held.peek(keyOf(request));
      held.delete(keyOf(request));
      // A retained Deleted from before an object's creation says nothing of its next deletion.
      held.delete(keyOf({ ...request, deletion: true }));
      if (answer) resource.hear(answer);
    };

    return {
      next(message) {
        const line = message.line ?? ++count;
        const signal = inputs.read("Maestro message", line, () => readMessage(message, options));
        if (!signal || !inputs.admits(signal.consumer, line)) return;
        const resource = resources.get(signal.id);
        if (signal.kind === "request") ask(signal);
        else if (resource && !resource.isAhead(signal)) resource.hear(signal);
        else if (!isOlder(signal.order, held.peek(keyOf(signal))?.order))
          held.set(keyOf(signal), signal, { size: sizeOf(message) });
        if (keepPlans && resources.get(signal.id)?.gone) gone.set(signal.id, true);
        else gone.delete(signal.id);
        if (plan.hasChanges) endStep(readTime(message.time) ?? signal.time);
      },
      end(broken) {
        if (attempts.stage || plan.isInDoubt) close(broken ? DOUBTS.unreadable : expecting() ? DOUBTS.cut : undefined);
      },
    };
  });
}

/** What a request and its answers have in common. */
const keyOf = ({ id, generation, deletion }: Signal): string => JSON.stringify([id, generation, deletion]);

function sizeOf({ payload }: MaestroMessage): number {
  return typeof payload === "string" || payload instanceof Uint8Array ? payload.length : JSON.stringify(payload).length;
}
