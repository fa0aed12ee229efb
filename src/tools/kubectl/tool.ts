import type { Tool } from "../contract/tool.js";
import { commands } from "./commands.js";
import { kubectlText } from "./dialect.js";
import { printedObjects } from "./printed-objects.js";
import { syntax } from "./syntax.js";

/** OpenShift's `oc` too. */
export const kubectl: Tool = {
  name: "kubectl",
  dialects: { kubectl: kubectlText },
  dialectWhenWrapped: printedObjects,
  producers: { kubectl: { tool: "kubectl", marksGroups: false, endMarker: "none", commands } },
  syntax,
};
