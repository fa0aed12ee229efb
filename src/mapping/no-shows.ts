import type { Progress } from "../engine/model/change.js";
import type { PlanWriter } from "../engine/writer.js";
import { UNCONFIRMED } from "../report/standing.js";
import type { Boundaries } from "./boundaries.js";
import type { ActionGroup, EventOf } from "./event.js";
import type { Forecast } from "./forecast.js";
import type { Member, Roster } from "./roster.js";

/** The server's answer to one object, as opposed to a file that could not be read or a server that was not reached. */
const REFUSAL = /^(?:Apply failed with \d|Error from server|error when (?:creating|patching)|The request is invalid)/;
/** Such an object has no name, so no forecast lists it. */
const UNNAMED = /cannot use generate name/;

/** Accounts for the planned objects that kubectl printed no line for. Those that it leaves alone never ran. */
export class NoShows {
  #forecast: Forecast | undefined;
  #planned: Member[] = [];
  readonly #errors: EventOf<"error">[] = [];

  constructor(
    private readonly roster: Roster,
    private readonly plan: PlanWriter,
  ) {}

  /** To be called once the groups have been announced. */
  expect(forecast: Forecast, groups: readonly ActionGroup[]): void {
    this.#forecast = forecast;
    const objects = groups.flatMap(({ action, identifiers }) => (action === "Apply" ? identifiers : []));
    this.#planned = [...new Set(objects.map((it) => this.roster.namesakes(it)))].flatMap((it) => it.members);
  }

  /** To be called with each error that names no object. */
  note(event: EventOf<"error">): void {
    if (this.#forecast && !UNNAMED.test(event.error)) this.#errors.push(event);
  }

  /** To be called as the run ends. */
  settle({ traits: { errorsLast }, ended, afterError }: Boundaries): void {
    const forecast = this.#forecast;
    // If kpt reached its end, an object that it never named was forecast wrongly. If it stopped early, the object is
    // work left undone.
    if (!forecast || !(errorsLast || (forecast.unasked && ended && !afterError))) return;
    const conditionOf = (member: Member): string | undefined => forecast.conditionOf?.(member.namesakes);
    // Some objects are applied only on a condition, such as `--recursive`. If one of them was, the condition held for
    // all.
    const held = new Set([undefined, ...this.#planned.filter((it) => it.result).map(conditionOf)]);
    const silent = this.#planned.filter((it) => !it.result);
    const due = silent.filter((it) => held.has(conditionOf(it)));
    const refusals = this.#errors.filter(({ error }) => REFUSAL.test(error));

    // kubectl gives its errors in the order of its objects. Its lines do not tell namesakes apart.
    const certain = refusals.length === this.#errors.length && !refusals.some((it) => it.provisional);
    const refused = [due, silent].find(
      (list) => certain && list.length === refusals.length && list.every((it) => it.namesakes.members.length === 1),
    );
    const results = new Map<Member, Progress>();
    const excused: Progress = { status: "Canceled", reason: "Skipped" };
    for (const member of silent) if (forecast.unasked || !held.has(conditionOf(member))) results.set(member, excused);
    for (const [i, member] of refused?.entries() ?? []) {
      const message = refusals[i]?.error.split(/\sPlease review the fields above/)[0];
      results.set(member, { status: "Failed", reason: "Error", message });
    }
    if (!refused && refusals.length > 0) {
      const message = "kubectl printed no result for it, and an error that names no object may be about it";
      for (const member of due) results.set(member, { status: "Canceled", reason: UNCONFIRMED, message });
    }
    for (const [{ actionKey }, progress] of results) if (actionKey) this.plan.update(actionKey, progress);
  }
}
