export type { PublishedRun } from "../transport/mqtt/attempt.js";
export { type FollowBrokerOptions, followBroker } from "../transport/mqtt/follow-broker.js";
export { type PublishOptions, publishTo } from "../transport/mqtt/publish.js";
export * from "./common-types.js";
