import type { Tool } from "../contract/tool.js";
import { kptJson } from "./json.js";
import { syntax } from "./syntax.js";
import { kptTable } from "./table.js";
import { kptText } from "./text.js";

/** From v1.0.0-beta.16 on, its events are those of cli-utils. */
export const kpt = {
  name: "kpt",
  dialects: { "kpt-json": kptJson, "kpt-text": kptText, "kpt-table": kptTable },
  producers: {
    "old-kpt": {
      tool: "kpt",
      marksGroups: false,
      endMarker: "totals",
      silentWaits: true,
      keepsSharedLines: true,
      waitFailureCode: 3,
    },
  },
  syntax,
} satisfies Tool;
