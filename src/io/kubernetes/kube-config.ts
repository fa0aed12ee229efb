/** All that is used of the official client. It is built into a file of its own, which is loaded on use. */
export { KubeConfig } from "@kubernetes/client-node/dist/config.js";
