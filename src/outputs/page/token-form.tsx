import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { setToken } from "./token-store.js";

export function TokenForm({ refused }: { refused: boolean }): JSX.Element {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);
  const submit = (event: SubmitEvent & { currentTarget: HTMLFormElement }): void => {
    event.preventDefault();
    setToken(String(new FormData(event.currentTarget).get("token")));
    dispatchEvent(new Event("hashchange"));
  };
  return (
    <form class="token card" onSubmit={submit}>
      <label>
        This server needs a token
        <input ref={field} name="token" type="password" autocomplete="current-password" required />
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
