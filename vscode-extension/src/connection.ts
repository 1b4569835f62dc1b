// One process of the server, and the client that talks to it.
import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  type Middleware,
  ShowMessageNotification,
} from "vscode-languageclient/node";
import { childEnvironment } from "./locate";
import { notify } from "./notifications";
import { SECTION, workspace } from "./settings";

const PATIENCE_MS = 90_000;
// Not every scheme: the old side of a diff would double each problem.
export const DOCUMENTS = ["file", "untitled", "vscode-notebook-cell", "vscode-vfs"].map((scheme) => ({
  scheme,
  language: "python",
}));

/** The status item says why the server is down, so the client's own pop-ups would only repeat it, less clearly. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Connection {
  readonly client: LanguageClient;
  readonly trusted = vscode.workspace.isTrusted;
  /** Gives the reason, when the process has ended. */
  readonly ended: Promise<string>;
  private readonly process: ChildProcess;

  constructor(
    readonly command: string,
    log: vscode.LogOutputChannel,
    middleware: Middleware,
  ) {
    const cwd = (this.trusted && workspace().folders.find(existsSync)) || path.dirname(command);
    this.process = spawn(command, ["--stdio"], { cwd, env: childEnvironment(workspace()), windowsHide: true });
    this.ended = reasonOfEnd(this.process);
    this.client = new QuietClient(SECTION, "tile-lsp", async () => this.process, {
      documentSelector: DOCUMENTS,
      outputChannel: log,
      initializationOptions: { [SECTION]: {}, client: { trusted: this.trusted, showsReports: true } },
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue }),
        closed: () => ({ action: CloseAction.DoNotRestart, message: "The server's process has ended." }),
      },
      middleware,
    });
    this.client.onNotification(ShowMessageNotification.type, ({ type, message }) => void notify(type, message));
  }

  /** Gives the reason if it does not come up. */
  async start(): Promise<string | undefined> {
    let silence: string | undefined;
    const watchdog = setTimeout(() => {
      silence = `${this.command} did not answer. Is it the tile-lsp for Triton?`;
      this.process.kill("SIGKILL");
    }, PATIENCE_MS);
    const started = this.client.start().then(
      () => (this.isOurs ? undefined : `${this.command} is not the tile-lsp for Triton: the one on PyPI is unrelated.`),
      () => this.stop().then(() => this.ended),
    );
    const reason = await Promise.race([started, this.ended]);
    clearTimeout(watchdog);
    return silence ?? reason;
  }

  private get isOurs(): boolean {
    return !!this.client.initializeResult?.capabilities.executeCommandProvider?.commands.includes("tile-lsp.verdicts");
  }

  async stop(): Promise<void> {
    await this.client.dispose().catch(() => undefined);
    this.process.kill();
  }
}

function reasonOfEnd(child: ChildProcess): Promise<string> {
  let tail = "";
  child.stderr?.on("data", (data) => {
    tail = (tail + data).slice(-2000);
  });
  return new Promise((resolve) => {
    child.on("error", (failure) => resolve(`${child.spawnfile} cannot be started: ${failure.message}`));
    // A child of the server may keep the pipes open, so `close` could be long in coming.
    child.on("exit", (status, signal) =>
      setTimeout(() => {
        const lastLine = tail.trim().split("\n").at(-1);
        resolve(`${child.spawnfile} ended with ${signal ?? `status ${status}`}${lastLine ? `: ${lastLine}` : "."}`);
      }, 100),
    );
  });
}
