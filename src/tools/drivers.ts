import type { Driver } from "./contract/driver.js";
import { helmDriver } from "./helm/driver.js";
import { kptDriver } from "./kpt/driver.js";
import { kubectlDriver } from "./kubectl/driver.js";

/** The tools that can be run. They are not in `index.ts`, since they need Node. */
export const DRIVERS: readonly Driver[] = [helmDriver, kptDriver, kubectlDriver];
