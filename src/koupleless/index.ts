export {
  type Module,
  type ModuleDeployment,
  type ModuleReplicaSet,
  type ModuleTemplate,
  moduleDeploymentListSchema,
  moduleDeploymentSchema,
  moduleListSchema,
  moduleReplicaSetListSchema,
  moduleReplicaSetSchema,
  moduleSchema,
  moduleTemplateListSchema,
  moduleTemplateSchema,
} from "./schema.js";
export type { KouplelessOptions } from "./to-steps.js";
export { toKouplelessReports, type WatchKouplelessOptions, watchKoupleless } from "./watch.js";
