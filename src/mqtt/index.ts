export { type FollowBrokerOptions, followBroker, type PublishedRun } from "./follow-broker.js";
export { type PublishOptions, publishTo } from "./publish.js";
