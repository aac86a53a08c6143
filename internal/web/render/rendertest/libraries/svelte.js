// Compiles ../frontends/App.svelte, and writes it to standard output with all that it needs.
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { compile } from 'svelte/compiler';

const { js } = compile(readFileSync(new URL('../frontends/App.svelte', import.meta.url), 'utf8'), { name: 'App' });
const contents = `${js.code}\nimport { mount } from 'svelte'; mount(App, { target: document.getElementById('app') });`;
await build({ stdin: { contents, resolveDir: import.meta.dirname }, bundle: true, minify: true, format: 'esm', conditions: ['production'] });
