import type { JSX } from "preact";
import { hrefOf } from "./address.js";

/** The tab's token. One that the fragment brings is taken out of the address bar. */
export function currentToken(): string | undefined {
  // Not by URLSearchParams, which would read a "+" as a space.
  const given = /[#&]token=([^&]*)/.exec(location.hash)?.[1];
  if (given !== undefined) {
    sessionStorage.setItem("token", given.replace(/(?:%[\da-f]{2})+/gi, decoded));
    history.replaceState(history.state, "", hrefOf({}));
  }
  return sessionStorage.getItem("token")?.replace(/\p{Cc}/gu, "") || undefined;
}

function decoded(escapes: string): string {
  try {
    return decodeURIComponent(escapes);
  } catch {
    return escapes;
  }
}

export function TokenForm({ refused }: { refused: boolean }): JSX.Element {
  const submit = (event: SubmitEvent & { currentTarget: HTMLFormElement }): void => {
    event.preventDefault();
    sessionStorage.setItem("token", String(new FormData(event.currentTarget).get("token")));
    dispatchEvent(new Event("hashchange"));
  };
  return (
    <form class="token card" onSubmit={submit}>
      <label>
        This server needs a token
        <input name="token" type="password" autocomplete="current-password" required />
      </label>
      {refused && (
        <p class="state Failed" role="alert">
          That token is wrong.
        </p>
      )}
      <button type="submit">Open</button>
    </form>
  );
}
