import { anyOf } from "../../../core/text.js";
import type { Entry } from "../../../io/log/prefix.js";

/** Printed where a step fails, by GitHub Actions and Azure Pipelines. */
const STEP_FAILURE =
  /^(?:Error: )?Process completed with exit code \d|^(?:Bash|Script|PowerShell) (?:exited|failed) with (?:exit )?code/;
/** Printed once the job has tidied up, by GitLab, Jenkins and Cloud Build. */
const JOB_FAILURE = /^ERROR: (?:Job failed|script returned exit code|build step \d)|^Finished: (?:FAILURE|ABORTED)$/;
export const CI_FAILURE: RegExp = anyOf([STEP_FAILURE, JOB_FAILURE]);

/** As good as an exit code of 0: the closing lines of a job, of Terraform, or of an Ansible play. */
export const ALL_WELL =
  /^(?:Job succeeded$|(?:Saving cache|Uploading artifacts) for successful job$|Finished: SUCCESS$|(?:Apply|Destroy) complete! |\S{1,253} {1,64}: ok=\d{1,9} {1,8}changed=\d{1,9} {1,8}unreachable=0 {1,8}failed=0 )/;

/** These systems mark every failure, so a step that ends without such a mark has passed. */
const MARKED_END =
  /^(?:##\[group\]Run |##\[section\](?:Starting|Finishing): |Post job cleanup\.$|Cleaning up orphan processes$)/;
/** The same steps as their web pages show them, and Cloud Build's. GitHub names a step's shell after its script. */
const SHELL = /^shell: .{1,256} \{0\}/;
const NEXT_STEP = /^(?:Run [\w./-]{1,256}@[\w.-]{1,64}$|Finishing: \S|Starting Step #\d)/;
const TIDYING =
  /^(?:Running after_script$|(?:Saving cache|Uploading artifacts) for |\{ \(Declarative: Post Actions\)$)/;
const JENKINS_STAGE = /^\{ \(.{1,256}\)$/;
const SKIPPED_STAGE = /^Stage ".{1,256}" skipped due to /;
export const STEP_LINE: RegExp = anyOf([MARKED_END, SHELL, NEXT_STEP, TIDYING, JENKINS_STAGE, SKIPPED_STAGE]);

/** Whether a line shows that the commands which were echoed before it have ended. */
export function endsStep(text: string): boolean {
  return STEP_LINE.test(text) && !SHELL.test(text);
}

/** Follows a CI job from the step in which the applier last worked. */
export class CiSteps {
  /** Whether the CI system has marked that step as failed. */
  hasFailed = false;
  /** How many steps have run since that one. */
  #later = 0;
  /** Whether the job is tidying up, as it does after a failure too. */
  #tidying = false;
  #onlyEchoed = false;

  /** The applier has been called or is at work, so this step is its own. */
  begin(sign: "echoed" | "worked"): void {
    this.#onlyEchoed = sign === "echoed";
    [this.#later, this.#tidying, this.hasFailed] = [0, false, false];
  }

  /** Whether a line is of the applier's own step, or tells of it. */
  isOwn(text: string): boolean {
    return this.#later === 0 && (!this.#tidying || JOB_FAILURE.test(text));
  }

  /** To be told of each error of the applier's step. */
  noteError({ raw, text }: Entry): void {
    this.hasFailed ||= raw.includes("##[error]") || CI_FAILURE.test(text);
  }

  /** Returns whether the line shows that the applier's step has passed. */
  note({ text }: Entry): boolean {
    if (!STEP_LINE.test(text) || (this.#onlyEchoed && SHELL.test(text))) return false;
    const passed = MARKED_END.test(text) && this.#later === 0 && !this.hasFailed;
    if (TIDYING.test(text)) this.#tidying = true;
    else if (SKIPPED_STAGE.test(text)) this.#later = Math.max(0, this.#later - 1);
    else this.#later++;
    return passed;
  }
}
