// Lists the names that a browser has, from TypeScript's declarations of the DOM.
import { readFileSync } from 'node:fs';
import ts from 'typescript';

/** The interfaces of the objects that end in the host's sentinel. */
const watched = /^(Node|Element|Document|ShadowRoot|Text|HTML\w*Element|SVG(Graphics|TextContent|SVG)?Element|Navigator|Crypto|Range)$/;

/** What Intl has beyond the engine's, and others that are declared elsewhere. */
const more = 'WebAssembly Collator DisplayNames ListFormat Locale PluralRules RelativeTimeFormat Segmenter DurationFormat Temporal'.split(' ');

export function platformNames() {
  const text = readFileSync(new URL(import.meta.resolve('typescript/lib/lib.dom.d.ts')), 'utf8');
  const { statements } = ts.createSourceFile('dom.d.ts', text, ts.ScriptTarget.Latest, true);
  const interfaces = new Map(statements.filter(ts.isInterfaceDeclaration).map((declared) => [declared.name.text, declared]));

  /**
   * @param {string} name
   * @returns {ts.NamedDeclaration[]}
   */
  function membersOf(name) {
    const declared = interfaces.get(name);
    const parents = declared?.heritageClauses?.flatMap(({ types }) => types.map(({ expression }) => expression.getText())) ?? [];
    return [...(declared?.members ?? []), ...parents.flatMap(membersOf)];
  }

  const declarations = [
    ...statements.filter(ts.isVariableStatement).flatMap(({ declarationList }) => [...declarationList.declarations]),
    ...statements.filter(ts.isFunctionDeclaration),
    ...[...interfaces.keys()].filter((name) => watched.test(name)).flatMap(membersOf),
  ];
  const names = declarations.filter((declared) => !ts.getJSDocDeprecatedTag(declared)).map(({ name }) => name?.getText() ?? '');
  return [...new Set([...names, ...more])].filter((name) => /^\w+$/.test(name) && !/^on[a-z]+$/.test(name)).sort();
}
