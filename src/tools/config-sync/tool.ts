import type { Tool } from "../contract/tool.js";
import { reconcilerLog } from "./dialect.js";

export const configSync: Tool = {
  name: "config-sync",
  dialects: { "config-sync": reconcilerLog },
  producers: {
    "config-sync": {
      tool: "config-sync",
      marksGroups: true,
      endMarker: "results",
      repeatsItself: true,
      keepsSharedLines: true,
    },
  },
};
