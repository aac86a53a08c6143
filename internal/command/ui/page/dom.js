// Strings only ever become text nodes or attribute values here, never markup.

/** @typedef {Node | string} Content */

/**
 * @param {string} tag With any classes after dots.
 * @param {Record<string, string | undefined>} attributes
 * @param {...Content} children
 */
export function element(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".").filter(Boolean);
  const made = document.createElement(name);
  if (classes.length > 0) made.className = classes.join(" ");
  for (const [attribute, value] of Object.entries(attributes)) if (value !== undefined) made.setAttribute(attribute, value);
  made.append(...children.filter((child) => child !== ""));
  return made;
}

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? "") : ""}`;

/**
 * Makes a node's children like some new ones. It keeps every node that it can, and with that
 * the reader's selection, focus, typing, and a click that has begun.
 * @param {Node} target
 * @param {Node[]} wanted
 */
export function patch(target, wanted) {
  const unused = Map.groupBy(target.childNodes, identity);
  const nodes = wanted.map((node) => {
    const old = unused.get(identity(node))?.shift();
    if (old) update(old, node);
    return old ?? node;
  });
  for (const gone of [...unused.values()].flat()) gone.remove();
  const focused = document.activeElement;
  nodes.forEach((node, i) => target.childNodes[i] === node || target.insertBefore(node, target.childNodes[i] ?? null));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/**
 * @param {Node} old
 * @param {Node} node
 */
function update(old, node) {
  if (!(old instanceof Element && node instanceof Element)) {
    if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    return;
  }
  if (old.hasAttribute("data-drawn")) return;
  for (const name of old.getAttributeNames()) if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style" && old instanceof HTMLElement) old.style.cssText = value; // the page's policy forbids the attribute
    else old.setAttribute(name, value);
  }
  patch(old, [...node.childNodes]);
}

/**
 * On a narrow screen each row becomes a card, whose cells carry their headings.
 * @template Row
 * @param {Row[]} rows
 * @param {string} whenEmpty
 * @param {(row: Row) => string} keyOf
 * @param {[heading: string, className: string, cell: (row: Row) => Content | Content[]][]} columns
 */
export function table(rows, whenEmpty, keyOf, columns) {
  if (rows.length === 0) return element("p.empty", {}, whenEmpty);
  const headings = columns.map(([heading, className]) => element(className === "number" ? "th.number" : "th", { scope: "col" }, heading));
  const lines = rows.map((row) =>
    element("tr", { "data-key": keyOf(row) }, ...columns.map(([heading, className, cell]) => element(`td.${className}`, { "data-label": heading }, ...[cell(row)].flat()))),
  );
  return element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...lines));
}
