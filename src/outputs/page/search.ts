import { useEffect, useState } from "preact/hooks";
import { nameKey } from "../../kube/identity.js";
import { stageLabel, stageNameOf } from "../../report/operation.js";
import type { ObjectRow } from "../../report/rows.js";
import type { Operation } from "../../report/schema.js";
import { detailOf, nameOf, stateOf } from "../../report/words.js";

/** What narrows the timeline, under the keys that it has in the URL's fragment. */
export interface Filter {
  find: string;
  /** A status, or empty for any. */
  only: string;
}

const fragment = (): URLSearchParams => new URLSearchParams(location.hash.slice(1));
const readFilter = (): Filter => ({ find: fragment().get("find") ?? "", only: fragment().get("only") ?? "" });

/** The filter lives in the URL, so that a link or a reload shows the same rows. */
export function useFilter(): [Filter, (key: keyof Filter, value: string) => void] {
  const [filter, setFilter] = useState(readFilter);
  useEffect(() => {
    const update = (): void => setFilter(readFilter());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  const change = (key: keyof Filter, value: string): void => {
    const changed = fragment();
    if (value) changed.set(key, value);
    else changed.delete(key);
    history.replaceState(null, "", `#${changed}`);
    setFilter(readFilter());
  };
  return [filter, change];
}

/** A row matches if it has every word, in its name, state, stage or message. */
export function matcherOf({ find, only }: Filter): (row: ObjectRow) => boolean {
  const words = find.toLowerCase().split(/\s+/).filter(Boolean);
  return ({ current, operations }) => {
    if (only && current.status !== only) return false;
    if (words.length === 0) return true;
    const stages = operations.map(({ dependsOn: [id = ""] }) => (stageNameOf(id) ? stageLabel(id) : ""));
    const text = [nameOf(current), stateOf(current), current.status, current.message, detailOf(current), ...stages]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word) || isSpelling(word, current));
  };
}

/** As kubectl and kpt spell an object: `deployment.apps/web`, `deployments/web`, `deploy/web`. */
function isSpelling(word: string, { Kind, Group, name }: Operation): boolean {
  const [, kind, group = "", start = ""] = /^([^./]+)(?:\.([^/]*))?\/(.*)$/.exec(word) ?? [];
  if (!kind || !Group.startsWith(group) || !name.toLowerCase().startsWith(start)) return false;
  return Kind.toLowerCase().startsWith(kind) || nameKey({ Kind: kind, name }) === nameKey({ Kind, name });
}
