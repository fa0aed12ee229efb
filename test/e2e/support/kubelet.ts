import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { podFixture, recordingOf } from "../../support/pods.js";

const LONGEST_PAUSE_MS = 1000;
const NODE = "node-1";

const pathOf = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

/**
 * Stands in for the scheduler and the kubelet of one node, and returns what stops that. A pod annotated `plays: NAME` gets
 * the statuses, Events and logs of `fixtures/pods/NAME.jsonl`, with each pause cut short. One annotated `never-ready`
 * stays Pending. Any other turns Ready, or Succeeded if it is meant to end.
 */
export async function playKubelet(call, tls) {
  const playing = new Set();
  const logs = new Map();

  async function play(pod, name) {
    const { namespace, uid } = pod.metadata;
    const lines = recordingOf(name);
    const model = lines.find(({ object }) => object.kind === "Pod").object.metadata;
    const own = lines.filter(
      ({ type, object }) => type !== "DELETED" && (object.involvedObject ?? object.metadata).uid === model.uid,
    );
    const log = podFixture(`${name}.logs.json`);
    if (existsSync(log)) logs.set(`${namespace}/${pod.metadata.name}`, JSON.parse(readFileSync(log, "utf8")));
    if (own.some(({ object }) => object.spec?.nodeName))
      await call("POST", `${pathOf(pod)}/binding`, { metadata: { name: pod.metadata.name }, target: { name: NODE } });

    // A recorded time becomes the moment at which it was first played.
    const times = new Map();
    const retime = (time) => {
      if (!times.has(time))
        times.set(time, new Date().toISOString().replace(/\.\d+/, time.includes(".") ? "$&000" : ""));
      return times.get(time);
    };
    for (const [i, { ms, type, object }] of own.entries()) {
      await sleep(Math.min(ms - (own[i - 1]?.ms ?? ms), LONGEST_PAUSE_MS));
      const { metadata, status, ...rest } = JSON.parse(
        JSON.stringify(object)
          .replaceAll(`${model.name}_${model.namespace}`, `${model.name}_${namespace}`)
          .replaceAll(model.name, pod.metadata.name)
          .replaceAll(model.uid, uid)
          .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, retime),
      );
      if (object.kind === "Pod") {
        // The UID keeps this from a later pod of the same name.
        const patch = { metadata: { uid }, status: { ...status, qosClass: undefined } };
        if ((await call("PATCH", `${pathOf(pod)}/status`, patch)).kind !== "Pod") return;
      } else {
        const events = `/api/v1/namespaces/${namespace}/events`;
        const involvedObject = { ...rest.involvedObject, namespace };
        const event = { ...rest, metadata: { name: metadata.name }, involvedObject };
        await (type === "ADDED" ? call("POST", events, event) : call("PATCH", `${events}/${metadata.name}`, event));
      }
    }
  }

  async function round() {
    for (const pod of (await call("GET", "/api/v1/pods")).items) {
      const { uid, annotations = {}, deletionGracePeriodSeconds } = pod.metadata;
      if (deletionGracePeriodSeconds) {
        await call("DELETE", pathOf(pod), { gracePeriodSeconds: 0, preconditions: { uid } });
      } else if (annotations.plays) {
        // It is cut off when the control plane stops.
        if (!playing.has(uid)) play(pod, annotations.plays).catch((error) => server.listening && console.error(error));
        playing.add(uid);
      } else if (pod.status.phase === "Pending" && !annotations["never-ready"]) {
        const conditions = [{ type: "Ready", status: "True", lastTransitionTime: new Date().toISOString() }];
        const status = pod.spec.restartPolicy === "Always" ? { phase: "Running", conditions } : { phase: "Succeeded" };
        await call("PATCH", `${pathOf(pod)}/status`, { status });
      }
    }
  }

  // The API server asks this for logs.
  const server = createServer(tls, (request, response) => {
    const [, , namespace, pod, container] = request.url.split("?")[0].split("/");
    response.end(logs.get(`${namespace}/${pod}`)?.[container] ?? "");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  await call("POST", "/api/v1/nodes", {
    metadata: { name: NODE },
    status: {
      addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
      daemonEndpoints: { kubeletEndpoint: { Port: server.address().port } },
    },
  });
  // A round that fails is made up for by the next.
  const rounds = setInterval(() => round().catch(() => {}), 400);
  return () => {
    clearInterval(rounds);
    server.close().closeAllConnections();
  };
}
