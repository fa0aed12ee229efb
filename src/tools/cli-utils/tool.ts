import type { Traits } from "../../mapping/traits.js";
import type { Tool } from "../contract/tool.js";
import { goJson } from "./go-json.js";
import { goString } from "./go-string.js";

/** Its runs count as kpt's, which is built on it and prints the same events. */
export const CHANNEL: Traits = { tool: "kpt", marksGroups: true, endMarker: "inventory", waitFailureCode: 3 };

export const cliUtils: Tool = {
  name: "cli-utils",
  dialects: { "go-json": goJson, "go-string": goString },
  producers: { "cli-utils": CHANNEL },
};
