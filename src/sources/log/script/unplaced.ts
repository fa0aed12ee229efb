import { nameKey, refOf, SCOPE_PARTS } from "../../../kube/identity.js";
import type { ApplierEvent } from "../../../mapping/event.js";
import type { Suspect } from "./script.js";

/**
 * GitHub Actions lists a whole script before it runs. If that deploys to two namespaces, `service/a` failing and then
 * succeeding looks like a retry, but may be one Service in each.
 */
export class UnplacedFailures {
  readonly #names = new Set<string>();

  /** Gives a warning if the event is such a success. */
  note(event: ApplierEvent, suspects: readonly Suspect[]): string | undefined {
    if (suspects.length < 2 || event.type !== "apply" || event.identifier.namespace) return undefined;
    const key = nameKey(refOf(event.identifier));
    if (event.operation === "Failed" && actApart(suspects)) this.#names.add(key);
    if (/^(?:Failed|Pending|Skipped)$/.test(event.operation) || !this.#names.delete(key)) return undefined;
    const { kind, name } = event.identifier;
    return `${kind} ${name} failed and then succeeded, but the script deploys to several places, and its log does not say that both were in the same one`;
  }
}

function actApart(suspects: readonly Suspect[]): boolean {
  return SCOPE_PARTS.some((part) => new Set(suspects.flatMap(({ scope }) => scope?.[part] ?? [])).size > 1);
}
