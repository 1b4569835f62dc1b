// The panel that shows the latest report, and what its links open.
import * as vscode from "vscode";
import { page, title } from "./page";
import type { Place, Report } from "./schema";
import { OPEN_LISTING, SHOW_PLACE } from "./words";

const LISTINGS = "tile-lsp";

export class ReportPanel implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private latest?: { report: Report; document: vscode.Uri; number: number };
  private readonly listings = new Map<string, string>();
  private readonly media: vscode.Uri;
  private readonly subscriptions = [
    vscode.commands.registerCommand(SHOW_PLACE, (place) => this.showPlace(place)),
    vscode.commands.registerCommand(OPEN_LISTING, (config, stage) => this.openListing(config, stage)),
    vscode.workspace.registerTextDocumentContentProvider(LISTINGS, {
      provideTextDocumentContent: (uri) => this.listings.get(uri.toString()) ?? "Compile the kernel again to see this.",
    }),
    vscode.workspace.onDidCloseTextDocument((document) => this.listings.delete(document.uri.toString())),
  ];

  constructor(extension: vscode.Uri) {
    this.media = vscode.Uri.joinPath(extension, "media");
  }

  show(report: Report, document: vscode.Uri): void {
    this.latest = { report, document, number: (this.latest?.number ?? 0) + 1 };
    const panel = this.panel ?? this.create();
    const styleSheet = panel.webview.asWebviewUri(vscode.Uri.joinPath(this.media, "report.css"));
    panel.title = title(report);
    panel.webview.html = page(report, styleSheet.toString(), panel.webview.cspSource);
    panel.reveal(undefined, true);
  }

  private create(): vscode.WebviewPanel {
    this.panel = vscode.window.createWebviewPanel(
      "tile-lsp.report",
      "",
      { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
      { enableFindWidget: true, enableCommandUris: [SHOW_PLACE, OPEN_LISTING], localResourceRoots: [this.media] },
    );
    this.panel.onDidDispose(() => {
      this.panel = undefined;
    });
    return this.panel;
  }

  private async showPlace({ uri, path, line }: Place): Promise<void> {
    const target = uri ? vscode.Uri.parse(uri) : path ? vscode.Uri.file(path) : this.latest?.document;
    if (target && line) {
      const open = vscode.window.visibleTextEditors.find((each) => each.document.uri.toString() === target.toString());
      const viewColumn = open?.viewColumn ?? vscode.ViewColumn.One;
      await vscode.window.showTextDocument(target, {
        viewColumn,
        selection: new vscode.Range(line - 1, 0, line - 1, 0),
      });
    }
  }

  private async openListing(config: number, stage: string): Promise<void> {
    const text = this.latest?.report.configs[config]?.code?.[stage];
    if (this.latest && text !== undefined) {
      const path = `/compile ${this.latest.number}/config ${config + 1}/${this.latest.report.kernel}.${stage}`;
      const uri = vscode.Uri.from({ scheme: LISTINGS, path });
      this.listings.set(uri.toString(), text);
      await vscode.window.showTextDocument(uri, { viewColumn: this.panel?.viewColumn, preview: false });
    }
  }

  dispose(): void {
    this.panel?.dispose();
    vscode.Disposable.from(...this.subscriptions).dispose();
  }
}
