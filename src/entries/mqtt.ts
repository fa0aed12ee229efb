export { type FollowBrokerOptions, followBroker, type PublishedRun } from "../transport/mqtt/follow-broker.js";
export { type PublishOptions, publishTo } from "../transport/mqtt/publish.js";
