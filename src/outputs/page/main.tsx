import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { isFollowing, navigate, useAddress } from "./address.js";
import { useRuns } from "./listing.js";
import { RunList } from "./run-list.js";
import { RunView } from "./run-view.js";
import { currentToken, TokenForm } from "./token.js";
import { verdictOf } from "./verdict.js";

const PAGE = 100;

function App() {
  const { run: named, q, outcome, latest } = useAddress();
  const [token, following] = [currentToken(), isFollowing()];
  const [limit, setLimit] = useState(PAGE);
  const [listing, onEnd] = useRuns({ q, outcome, latest: String(!!latest), limit: String(limit), id: named }, token);
  const { runs, linked, notice } = listing;
  // A search that matches nothing leaves the open run open.
  const run = (following ? runs?.[0] : runs?.find((it) => it.id === named)) ?? linked;
  document.title = run ? `${verdictOf(run, !!notice).brief} · ${run.title}` : "kube-progress";

  useEffect(() => {
    if (following && runs && named !== (run?.id ?? "")) navigate({ run: run?.id ?? "" }, true);
  }, [following, runs, named, run?.id]);

  if (listing.refused) return <TokenForm refused={listing.refused.token !== undefined} />;
  const noRuns = q || outcome || latest ? "No run matches." : "No runs yet.";
  const absence = following ? noRuns : listing.id === named ? "This run is not on the server." : "Loading…";
  return (
    <>
      <button type="button" class="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip the list of runs
      </button>
      <RunList {...listing} shown={run?.id} following={following} onMore={() => setLimit(limit + PAGE)} />
      <main tabIndex={-1}>
        {run && <RunView key={run.id + run.startedAt} run={run} token={token} listing={listing} onEnd={onEnd} />}
        {!run && (notice ? <p role="alert">{notice}</p> : <p class="empty">{runs ? absence : "Connecting…"}</p>)}
      </main>
    </>
  );
}

render(<App />, document.body);
