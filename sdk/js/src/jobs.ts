/**
 * Commands that keep running in the background. Needs `shell = true`, and works wherever the shell
 * does. A plugin reaches only the jobs that it has started, and they all end with the session.
 */

import * as host from "cas:project/jobs@0.2.0";

import { imported } from "./internal/boundary";
import { flag, option, text, u32 } from "./internal/lower";

export interface Options {
  network?: boolean;
  /** Whether it may read `.env` files and private keys. */
  secrets?: boolean;
}

export interface WaitOptions {
  /** The output to wait for. */
  text?: string;
  /** How long to wait at most. The default is 60. */
  seconds?: number;
}

export interface Port {
  /** The TCP port on which the job listens. Later commands reach it at `localhost`. */
  inside: number;
  /** The port at which the user's own programs reach it, after {@link open}. */
  outside: number | undefined;
}

export interface Status {
  /** What the job has printed since the last status, shortened to fit a result. */
  output: string;
  isRunning: boolean;
  /** 128 plus the signal, if one has killed it. A job that runs, or that was stopped, has none. */
  exitStatus: number | undefined;
  ports: Port[];
}

/**
 * Starts a line in the sandbox, and returns the job's id at once. If the user says no, it fails
 * with the code `not-approved`.
 */
export function start(command: string, options: Options = {}): number {
  const line = text(command, "a command");
  const network = flag(options.network, "`network`");
  const secrets = flag(options.secrets, "`secrets`");
  return imported(() => host.start(line, network, secrets));
}

export function read(id: number): Status {
  return statusAfter(id, (job) => host.read(job));
}

/**
 * Waits until the job has ended or printed `text`. Without `text` it also returns when the job
 * listens on a port that no status has had.
 */
export function wait(id: number, options: WaitOptions = {}): Status {
  const awaited = option(options.text, "`text`", text);
  const seconds = option(options.seconds, "`seconds`", u32);
  return statusAfter(id, (job) => host.wait(job, awaited, seconds));
}

/** Writes to the job's standard input, after the approval that a command would need. */
export function send(id: number, input: string): Status {
  const written = text(input, "a job's input");
  return statusAfter(id, (job) => host.send(job, written));
}

export function stop(id: number): Status {
  return statusAfter(id, (job) => host.stop(job));
}

/**
 * Asks the user to let their own programs, such as a browser, reach the job's ports. If it listens
 * on none, this fails with the code `closed`.
 */
export function open(id: number): Status {
  return statusAfter(id, (job) => host.open(job));
}

function statusAfter(id: number, action: (id: number) => host.Status): Status {
  const job = u32(id, "a job's id");
  const { output, isRunning, exitStatus, ports } = imported(() => action(job));
  return {
    output,
    isRunning,
    exitStatus: exitStatus ?? undefined,
    ports: ports.map(({ inside, outside }) => ({ inside, outside: outside ?? undefined })),
  };
}
