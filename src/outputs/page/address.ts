import { useEffect, useState } from "preact/hooks";

/** What the address's fragment holds, so that a link or a reload shows the same. */
const KEYS = ["run", "q", "outcome", "latest", "find", "only"] as const;
/** `q`, `outcome` and `latest` narrow the list of runs, and `find` and `only` the timeline. Empty if not given. */
export type Address = Record<(typeof KEYS)[number], string>;

function readAddress(): Address {
  const fragment = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(KEYS.map((key) => [key, fragment.get(key) ?? ""])) as Address;
}

export function hrefOf(changes: Partial<Address>): string {
  return `#${new URLSearchParams(Object.entries({ ...readAddress(), ...changes }).filter(([, value]) => value))}`;
}

/**
 * Whether the newest run is followed. That is kept in the history's entry and not in the address, so a reload goes on
 * following, and a copied link names the run that was shown.
 */
export function isFollowing(): boolean {
  return history.state?.following ?? !readAddress().run;
}

export function navigate(changes: Partial<Address>, following = isFollowing(), entry: "new" | "same" = "same"): void {
  history[entry === "new" ? "pushState" : "replaceState"]({ following }, "", hrefOf(changes));
  dispatchEvent(new Event("hashchange"));
}

type Bound = { value: string; onInput(event: { currentTarget: { value: string } }): void };

/** The props of an input or a menu whose value is in the address. */
export function boundTo(key: keyof Address): Bound {
  return { value: readAddress()[key], onInput: ({ currentTarget }) => navigate({ [key]: currentTarget.value }) };
}

export function useAddress(): Address {
  const [address, setAddress] = useState(readAddress);
  useEffect(() => {
    const listening = new AbortController();
    for (const event of ["hashchange", "popstate"]) addEventListener(event, () => setAddress(readAddress()), listening);
    return () => listening.abort();
  }, []);
  return address;
}
