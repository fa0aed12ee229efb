import "./jitless.js";
import { render } from "preact";
import { useEffect } from "preact/hooks";
import { RunList } from "./run-list.js";
import { RunView } from "./run-view.js";
import { saveToken, useLocation, useRuns } from "./server.js";

function App() {
  const { run: chosen, token } = useLocation();
  const { runs, problem } = useRuns(token);
  // With no run chosen the newest is shown, so a wall screen moves on by itself.
  const run = chosen ? runs?.find(({ id }) => id === chosen) : runs?.[0];
  useEffect(() => {
    document.title = run ? `${run.outcome} · ${run.title}` : "kube-progress";
  }, [run?.outcome, run?.title]);

  if (problem === "token") return <TokenForm />;
  const absence = chosen ? "This run is not on the server." : "No runs yet.";
  return (
    <>
      <RunList runs={runs ?? []} shown={run?.id} />
      <main>
        {run ? (
          <RunView key={run.id + run.startedAt} run={run} token={token} />
        ) : (
          <p class="empty">{runs ? absence : "Connecting…"}</p>
        )}
      </main>
    </>
  );
}

function TokenForm() {
  const submit = (event: SubmitEvent & { currentTarget: HTMLFormElement }): void => {
    event.preventDefault();
    saveToken(String(new FormData(event.currentTarget).get("token")));
  };
  return (
    <form class="token card" onSubmit={submit}>
      <label>
        This server needs a token
        <input name="token" type="password" autocomplete="current-password" required />
      </label>
      <button type="submit">Open</button>
    </form>
  );
}

render(<App />, document.body);
