// A second bundle that window.js loads for the pages that use it.
export const extras = {
  URL: () => require('core-js-pure/stable/url/index.js'),
  URLSearchParams: () => require('core-js-pure/stable/url-search-params/index.js'),
  streams: () => require('web-streams-polyfill'),
  xpath: () => require('xpath'),
  structuredClone: () => require('core-js-pure/stable/structured-clone.js'),
};

Object.assign(globalThis, { loadedExtras: extras });
