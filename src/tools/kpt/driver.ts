import { startWith } from "rxjs";
import type { ApplierEvent } from "../../mapping/event.js";
import { type Driver, loginIn } from "../contract/driver.js";
import { forecastForKpt, packageOf } from "./forecast.js";
import { kpt } from "./tool.js";

export const kptDriver: Driver = {
  tool: kpt,
  passThrough: ["fn ", "pkg ", "version ", "alpha ", "completion ", "help ", "live status ", "live init "],
  loginOf: loginIn,
  purposeOf: ({ acts, dryRun }) => (acts ? (dryRun ? "rehearses" : "deploys") : undefined),
  verboseFlags: () => ["--output=json", "--show-status-events"],
  applierOf: () => ({ appliesFiles: false }),
  async prepare(call) {
    const { dryRun, verb, files } = call.line;
    const pkg = packageOf(call);
    call.secrets.learnManifests(pkg?.documents ?? []);
    const forecast =
      call.wantsForecast && !dryRun && !files.includes("-") ? await forecastForKpt(call, pkg) : undefined;
    return {
      forecast,
      templateOf: forecast?.templateOf,
      mayGoAnywhere: !forecast,
      follow: startWith<ApplierEvent>({ type: "start", dryRun, destroy: verb === "destroy" }),
    };
  },
};
