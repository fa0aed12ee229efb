import { once } from "node:events";
import { connect } from "node:net";
import { userInfo } from "node:os";
import { onTestFinished, vi } from "vitest";
import { SOON, scratch } from "../../support/cli.js";
import { daemon, freePort } from "./processes.js";

/** A real Mosquitto on loopback, for this test. `configure` gets its folder, and returns more of its configuration. */
export async function startBroker(configure = () => "allow_anonymous true") {
  const file = scratch();
  const port = await freePort();
  const lines = [
    `user ${userInfo().username}`,
    `persistence_location ${file()}/`,
    `listener ${port} 127.0.0.1`,
    configure(file),
  ];
  const configuration = file("mosquitto.conf", `${lines.join("\n")}\n`);
  const broker = { port, url: `mqtt://127.0.0.1:${port}`, file, log: file("log"), stop: undefined };
  broker.start = async () => {
    broker.stop = daemon("mosquitto", ["-v", "-c", configuration], broker.log);
    await vi.waitFor(async () => {
      const socket = connect(port, "127.0.0.1");
      await once(socket, "connect");
      socket.destroy();
    }, SOON);
  };
  onTestFinished(() => broker.stop());
  await broker.start();
  return broker;
}
