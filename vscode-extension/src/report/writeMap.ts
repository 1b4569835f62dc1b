// The picture of which program writes which cells of an output.
import { html, type Markup, type Part, table } from "./markup";
import type { Output, Stray, WriteMap } from "./schema";
import { placeLink, programName } from "./words";

const NEVER_WRITTEN = -1;
const NO_CELL = -2;
const COLOURS = 6;
const ROOM = { width: 512, height: 288 };
const LARGEST_CELL = 22;
const LABEL = { height: 11, letter: 6.2 };

interface Size {
  across: number;
  down: number;
}

interface Patch {
  value: number;
  x: number;
  y: number;
  width: number;
  height: number;
}

/** Rectangles that cover the cells: runs of one value in a row, joined with equal runs below. */
function patches(values: readonly number[], columns: number): Patch[] {
  const found: Patch[] = [];
  const open = new Map<string, Patch>();
  for (let start = 0, end = 0; start < values.length; start = end) {
    const value = values[start] ?? NO_CELL;
    do {
      end++;
    } while (end % columns && values[end] === value);
    const patch = { value, x: start % columns, y: Math.floor(start / columns), width: end - start, height: 1 };
    const key = `${value} ${patch.x} ${patch.width}`;
    const above = open.get(key);
    if (above && above.y + above.height === patch.y) {
      above.height++;
    } else {
      open.set(key, patch);
      found.push(patch);
    }
  }
  return found.filter((each) => each.value !== NO_CELL);
}

/** Programs that touch in the picture get different colours, as far as the colours go. */
function colours({ owners, columns, programs }: WriteMap): number[] {
  const neighbours = programs.map(() => new Set<number>());
  owners.forEach((owner, at) => {
    for (const other of [at % columns ? owners[at - 1] : undefined, owners[at - columns]]) {
      if (other !== undefined) {
        neighbours[owner]?.add(other);
        neighbours[other]?.add(owner);
      }
    }
  });
  const chosen: number[] = [];
  neighbours.forEach((around, program) => {
    const taken = [...around].map((each) => chosen[each]);
    const preferred = Array.from({ length: COLOURS }, (_, step) => (program + step) % COLOURS);
    chosen.push(preferred.find((each) => !taken.includes(each)) ?? program % COLOURS);
  });
  return chosen;
}

function box({ x, y, width, height }: Patch, size: Size, kind: string, title: string): Markup {
  return html`<rect class="${kind}" x="${x * size.across}" y="${y * size.down}" width="${width * size.across}" height="${height * size.down}"><title>${title}</title></rect>`;
}

function cells(map: WriteMap, size: Size): Markup {
  const colour = colours(map);
  const names = map.programs.map((each) => programName(each, map.programs));
  const owned = patches(map.owners, map.columns);
  const racing = new Set(map.conflicts);
  const conflicts = patches(
    map.owners.map((_, at) => (racing.has(at) ? 0 : NO_CELL)),
    map.columns,
  );
  const boxes = owned.map((patch) =>
    patch.value === NEVER_WRITTEN
      ? box(patch, size, "unwritten", "never written")
      : box(patch, size, `program colour-${colour[patch.value]}`, `program ${names[patch.value]}`),
  );
  const labels = owned.map(({ value, x, y, width, height }) => {
    const name = names[value];
    const fits = name && height * size.down >= LABEL.height && width * size.across >= name.length * LABEL.letter + 2;
    return fits && html`<text x="${(x + width / 2) * size.across}" y="${(y + height / 2) * size.down}">${name}</text>`;
  });
  return html`${boxes}${conflicts.map((patch) => box(patch, size, "conflict", "in a race"))}${labels}`;
}

/** Stray lanes lie outside the tensor, so they get rows of their own. */
function strayRow(strays: readonly Stray[], caption: string): Part {
  const marks = strays.map(
    (each) =>
      html`<span class="swatch stray" title="program ${programName(each.program, [])} ${each.access}s offset ${each.offset}"></span>`,
  );
  return marks.length > 0 && html`<div class="strays">${marks}<span class="aside">${caption}</span></div>`;
}

function strayTable(map: WriteMap): Part {
  const groups = new Map<string, { first: Stray; offsets: number[] }>();
  for (const stray of map.strays) {
    const key = `${stray.program} ${stray.cell} ${stray.line} ${stray.access}`;
    groups.set(key, { first: stray, offsets: [...(groups.get(key)?.offsets ?? []), stray.offset] });
  }
  const span = (offsets: number[]) => [...new Set([Math.min(...offsets), Math.max(...offsets)])].join(" to ");
  return (
    groups.size > 0 &&
    table(
      [...groups.values()],
      [
        { title: "Stray", cell: ({ first }) => first.access },
        { title: "Program", cell: ({ first }) => programName(first.program, map.programs) },
        { title: "Offsets", cell: ({ offsets }) => span(offsets) },
        { title: "At", cell: ({ first }) => placeLink(first, null) },
      ],
    )
  );
}

function legend(map: WriteMap): Markup {
  const entries: [boolean, string, string][] = [
    [map.programs.length > 0, "program colour-0", "a program, by its id"],
    [map.owners.includes(NEVER_WRITTEN), "unwritten", "never written"],
    [map.conflicts.length > 0, "conflict", "in a race"],
    [map.strays.length > 0, "stray", "stray lane"],
  ];
  const [down, across] = map.step;
  return html`<p class="legend aside">
    ${entries.map(([isUsed, kind, meaning]) => isUsed && html`<span><span class="swatch ${kind}"></span>${meaning}</span>`)}
    ${map.wrapped && map.rows > 1 && html`<span>Wrapped into rows of ${map.columns * across * down}.</span>`}
    ${down * across > 1 && html`<span>One cell here stands for ${map.wrapped ? down * across : `${down} × ${across}`}.</span>`}
  </p>`;
}

export function writeMap({ name, map }: Output): Part {
  if (!map) {
    return null;
  }
  const fitting = (room: number, count: number) => Math.max(Math.min(Math.floor(room / count), LARGEST_CELL), 4);
  const size = { across: fitting(ROOM.width, map.columns), down: fitting(ROOM.height, map.rows) };
  const [width, height] = [map.columns * size.across, map.rows * size.down];
  const strays = [...map.strays].sort((one, other) => one.offset - other.offset);
  return html`<figure>
    ${strayRow(
      strays.filter((each) => each.offset < 0),
      "before the tensor",
    )}
    <svg class="map" role="img" aria-label="Which program writes which cells of ${name}"
      width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">${cells(map, size)}</svg>
    ${strayRow(
      strays.filter((each) => each.offset >= 0),
      "outside the tensor",
    )}
    <figcaption>${legend(map)}</figcaption>
  </figure>${strayTable(map)}`;
}
