// Runs in a browser's page, as the body of a function.

/**
 * @typedef {object} Question As in await.go.
 * @property {string} selector what must match, or ""
 * @property {number} maxLength the most HTML to return; 0 asks for none
 * @property {{ click?: string, scroll?: string, type?: string, into?: string, wait?: string } | null} action whose element to look for
 * @property {boolean} act whether to take the action too
 */

/** Returns the page's open shadow roots, at any depth. */
function shadowRoots() {
  /** @type {ShadowRoot[]} */
  const roots = [];
  for (let i = -1; i < roots.length; i++) {
    for (const { shadowRoot } of (roots[i] ?? document).querySelectorAll('*')) if (shadowRoot) roots.push(shadowRoot);
  }
  return roots;
}

/** @param {string} selector */
const findAll = (selector) => [document, ...shadowRoots()].flatMap((root) => [...root.querySelectorAll(selector)]);

/** @param {Element} element */
const isUsable = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.matches(':disabled, [aria-disabled=true]');

/** @param {Element} element */
function click(element) {
  element.scrollIntoView({ block: 'center', behavior: 'instant' });
  const options = { bubbles: true, cancelable: true, composed: true, view: window };
  for (const type of ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click']) {
    element.dispatchEvent(type.startsWith('pointer') ? new PointerEvent(type, options) : new MouseEvent(type, options));
  }
}

/** @param {Element} element */
function scroll(element) {
  const box = (element === document.body || element === document.documentElement ? document.scrollingElement : null) ?? element;
  box.scrollTo({ top: box.scrollHeight, behavior: 'instant' });
}

/**
 * @param {HTMLElement} element
 * @param {string} text
 */
function type(element, text) {
  const key = (/** @type {string} */ kind, /** @type {KeyboardEventInit} */ options) =>
    element.dispatchEvent(new KeyboardEvent(kind, { bubbles: true, cancelable: true, composed: true, ...options }));
  const typed = text.replace(/\n$/, '');
  element.focus();
  document.execCommand('selectAll');
  key('keydown', { key: typed.at(-1) });
  document.execCommand('insertText', false, typed);
  key('keyup', { key: typed.at(-1) });
  element.dispatchEvent(new Event('change', { bubbles: true }));
  if (typed === text) return;
  const enter = { key: 'Enter', code: 'Enter', keyCode: 13 };
  if (key('keydown', enter) && key('keypress', enter) && element instanceof HTMLInputElement) element.form?.requestSubmit();
  key('keyup', enter);
}

/**
 * @param {NonNullable<Question['action']>} action
 * @param {boolean} act
 */
function approach(action, act) {
  const found = findAll(action.click ?? action.scroll ?? action.into ?? action.wait ?? '');
  const element = action.wait || action.scroll ? found[0] : found.find(isUsable);
  if (element && act) {
    if (action.click) click(element);
    if (action.scroll) scroll(element);
    if (action.type && element instanceof HTMLElement) type(element, action.type);
  }
  // A list that recycles its rows changes only its height.
  return { matched: Boolean(element), state: `${findAll('*').length} ${action.scroll ? element?.scrollHeight : document.body?.textContent.length}` };
}

/** Writes open shadow roots as the template elements that declare them. */
function serialize() {
  const root = document.documentElement;
  const doctype = document.doctype ? `<!DOCTYPE ${document.doctype.name}>` : '';
  const roots = shadowRoots();
  if (roots.length === 0) return doctype + (root?.outerHTML ?? '');
  const bare = /** @type {Element} */ (root.cloneNode()).outerHTML;
  const end = bare.lastIndexOf('</');
  return doctype + bare.slice(0, end) + root.getHTML({ shadowRoots: roots }) + bare.slice(end);
}

/**
 * Returns the Probe of await.go.
 * @param {Question} question
 */
function probe({ selector, maxLength, action, act }) {
  if (location.protocol === 'chrome-error:') {
    return { problem: 'the browser would not show the page' };
  }
  let seen;
  try {
    seen = action ? approach(action, act) : { matched: !selector || document.querySelector(selector) !== null || findAll(selector).length > 0 };
  } catch (error) {
    if (!(error instanceof DOMException) || error.name !== 'SyntaxError') throw error;
    return { problem: action ? 'an action has a selector that is not valid' : 'render.selector is not a valid selector' };
  }
  const html = maxLength > 0 ? serialize().toWellFormed() : '';
  return {
    ...seen,
    loaded: location.href !== 'about:blank' && location.protocol !== 'data:' && document.readyState === 'complete',
    refresh: document.querySelector('meta[http-equiv="refresh" i]')?.getAttribute('content') ?? '',
    html: html.length > maxLength ? '' : html,
    tooLarge: html.length > maxLength,
  };
}
