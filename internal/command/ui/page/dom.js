// Strings only ever become text nodes or attribute values here, never markup.

/** @typedef {Node | string} Content */

/**
 * @param {string} tag
 * @param {string} className
 * @param {...Content} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * Replaces an element's content, unless that would change nothing or take away the reader's selection or focus.
 * @param {string} id
 * @param {...Node} content
 */
export function show(id, ...content) {
  const target = byId(id);
  const selection = getSelection();
  const selected = selection?.type === "Range" && selection.containsNode(target, true);
  const same = content.length === target.childNodes.length && content.every((node, i) => node.isEqualNode(target.childNodes[i]));
  if (selected || same) return;
  const focused = target.contains(document.activeElement) ? document.activeElement?.id : "";
  target.replaceChildren(...content);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {string} whenEmpty
 * @param {[heading: string, className: string, cell: (row: Row) => Content | Content[]][]} columns
 */
export function table(rows, whenEmpty, columns) {
  if (rows.length === 0) return element("p", "empty", whenEmpty);
  const headings = columns.map(([heading, className]) => element("th", className === "number" ? className : "", heading));
  const lines = rows.map((row) => element("tr", "", ...columns.map(([, className, cell]) => element("td", className, ...[cell(row)].flat()))));
  return element("table", "", element("thead", "", element("tr", "", ...headings)), element("tbody", "", ...lines));
}
