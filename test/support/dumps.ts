import { load } from "js-yaml";
import { fixture } from "./reports.js";

export const DUMPS = JSON.parse(fixture("dumps/expected.json"));
export const dumpOf = (name) => load(fixture(`dumps/${name}`));
