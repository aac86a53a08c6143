/**
 * Runs in a browser's page, and returns the Probe of await.go.
 * @param {string} selector what must match, or ""
 * @param {number} maxLength the most HTML to return; 0 asks for none
 */
function probe(selector, maxLength) {
  if (location.protocol === 'chrome-error:') {
    return { problem: 'the browser would not show the page' };
  }
  let matched;
  try {
    matched = !selector || document.querySelector(selector) !== null;
  } catch {
    return { problem: 'render.selector is not a valid selector' };
  }
  let html = '';
  if (maxLength > 0) {
    const doctype = document.doctype ? `<!DOCTYPE ${document.doctype.name}>` : '';
    html = (doctype + (document.documentElement?.outerHTML ?? '')).toWellFormed();
  }
  return {
    loaded: location.href !== 'about:blank' && location.protocol !== 'data:' && document.readyState === 'complete',
    matched,
    refresh: document.querySelector('meta[http-equiv="refresh" i]')?.getAttribute('content') ?? '',
    html: html.length > maxLength ? '' : html,
    tooLarge: html.length > maxLength,
  };
}
