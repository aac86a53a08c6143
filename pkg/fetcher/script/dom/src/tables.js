// The members through which scripts build tables.
import { define } from './define.js';

/**
 * @param {Element} parent
 * @param {string[]} names
 */
const childrenNamed = (parent, ...names) => [...parent.children].filter((child) => names.includes(child.localName));

/**
 * @param {Element} parent
 * @param {ArrayLike<Element>} siblings
 * @param {string} name
 */
function insertAt(parent, siblings, name, index = -1) {
  const element = parent.ownerDocument.createElement(name);
  if (siblings[index]) siblings[index].before(element);
  else parent.append(element);
  return element;
}

/**
 * @param {Element} table
 * @param {string} name
 * @param {number} index
 */
const ensure = (table, name, index) => childrenNamed(table, name)[0] ?? insertAt(table, table.children, name, index);

define(HTMLTableElement.prototype, {
  get caption() { return childrenNamed(this, 'caption')[0] ?? null; },
  get tHead() { return childrenNamed(this, 'thead')[0] ?? null; },
  get tFoot() { return childrenNamed(this, 'tfoot')[0] ?? null; },
  get tBodies() { return childrenNamed(this, 'tbody'); },
  createCaption() { return ensure(this, 'caption', 0); },
  createTHead() { return ensure(this, 'thead', this.caption ? 1 : 0); },
  createTFoot() { return ensure(this, 'tfoot', -1); },
  createTBody() { return insertAt(this, [], 'tbody'); },
  insertRow(index = -1) { return insertAt(this.rows[this.rows.length - 1]?.parentElement ?? ensure(this, 'tbody', -1), this.rows, 'tr', index); },
  deleteRow(index = -1) { [...this.rows].at(index)?.remove(); },
});

define(HTMLTableSectionElement.prototype, {
  insertRow(index = -1) { return insertAt(this, this.rows, 'tr', index); },
  deleteRow(index = -1) { [...this.rows].at(index)?.remove(); },
});

define(HTMLTableRowElement.prototype, {
  get cells() { return childrenNamed(this, 'td', 'th'); },
  get rowIndex() { return [...(this.closest('table')?.rows ?? [])].indexOf(this); },
  get sectionRowIndex() { return [...(this.parentElement?.children ?? [])].indexOf(this); },
  insertCell(index = -1) { return insertAt(this, this.cells, 'td', index); },
  deleteCell(index = -1) { [...this.cells].at(index)?.remove(); },
});

define(HTMLTableCellElement.prototype, {
  get cellIndex() { return [...(this.parentElement?.children ?? [])].indexOf(this); },
});
