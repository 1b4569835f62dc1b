// Pop-ups. They turn `[text](command:...)` into a link, and their words may come from a workspace's files.
import * as vscode from "vscode";
import { MessageType } from "vscode-languageclient/node";

export const SHOW_LOG: Buttons = { "Show Log": ["tile-lsp.showLog"] };

/** By its label, the command that each runs. */
type Buttons = Record<string, [string, ...string[]]>;

export function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}

export async function notify(type: MessageType, message: string, buttons: Buttons = {}): Promise<void> {
  const { showErrorMessage, showWarningMessage, showInformationMessage } = vscode.window;
  const lesser = type === MessageType.Warning ? showWarningMessage : showInformationMessage;
  const show = type === MessageType.Error ? showErrorMessage : lesser;
  const command = buttons[(await show(withoutLinks(message), ...Object.keys(buttons))) ?? ""];
  if (command) {
    await vscode.commands.executeCommand(...command);
  }
}
