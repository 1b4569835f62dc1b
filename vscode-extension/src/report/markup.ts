// HTML in which every interpolated value is escaped, unless it is HTML made the same way.

class Markup {
  constructor(readonly text: string) {}
}

export type { Markup };
export type Part = Markup | string | number | false | null | undefined | readonly Part[];

function spelt(part: Part): string {
  if (part instanceof Markup) {
    return part.text;
  }
  if (Array.isArray(part)) {
    return part.map(spelt).join("");
  }
  return part === false ? "" : String(part ?? "").replace(/[&<>"']/g, (each) => `&#${each.charCodeAt(0)};`);
}

export function html(strings: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(strings.reduce((text, next, at) => text + spelt(parts[at - 1]) + next));
}

export interface Column<Row> {
  title: string;
  isNumeric?: boolean;
  cell(row: Row): Part;
}

/** A column with nothing in it is left out. A row's heading gets a line of its own, since a panel is narrow. */
export function table<Row>(rows: readonly Row[], columns: Column<Row>[], heading?: (row: Row) => Part): Markup {
  const shown = columns.filter((column) => rows.some((row) => spelt(column.cell(row))));
  const kind = (column: Column<Row>) => (column.isNumeric ? "number" : "text");
  const lines = rows.map((row) => {
    const title = heading?.(row);
    return html`${title && html`<tr><td class="heading" colspan="${shown.length}">${title}</td></tr>`}
      <tr>${shown.map((column) => html`<td class="${kind(column)}">${column.cell(row)}</td>`)}</tr>`;
  });
  return html`<div class="scrolls"><table>
    <tr>${shown.map((column) => html`<th class="${kind(column)}">${column.title}</th>`)}</tr>${lines}
  </table></div>`;
}
