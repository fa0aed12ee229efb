import type { Tool } from "../contract/tool.js";
import type { ReleaseEvent } from "./debug-lines.js";
import { helmText } from "./dialect.js";
import { Release } from "./release.js";
import { syntax } from "./syntax.js";

export const helm = {
  name: "helm",
  dialects: { helm: helmText },
  producers: { helm: { tool: "helm", marksGroups: false, endMarker: "none" } },
  mapper: {
    claims: (event) => event.type === "release",
    begin: (plan, first, command) => new Release(plan, first as ReleaseEvent, command),
  },
  syntax,
} satisfies Tool;
