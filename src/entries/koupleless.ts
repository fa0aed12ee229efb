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
} from "../sources/koupleless/schema.js";
export type { KouplelessOptions } from "../sources/koupleless/to-steps.js";
export { toKouplelessReports, type WatchKouplelessOptions, watchKoupleless } from "../sources/koupleless/watch.js";
export * from "./common-types.js";
