// Makes seeded, random changes to a few small trees, and ends with a line about each.
let seed = 1;
const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const pick = (list) => list[below(list.length)];

const markups = [
  'a &amp; b&nbsp;', '<p id="a" class="x y">one<b title="t" class="x">two</b></p><p>three', '<ul><li class="y">1<li id="b"><i></i><li>3</ul>',
  '<table><td>cell</td>stray</table>', '<b><p>mis</b>nested</p>', '<template><i id="a">held</i></template><!--note-->', '<td>cell<option>x',
  '<svg viewBox="0 0 1 1"><clipPath id="c"/><a xlink:href="#"/></svg>', '<input checked type="checkbox" required><br><textarea>\n&lt;</textarea><style>a>b{}</style>', '',
];
const selectors = [
  'p', '*', '#a', '.x.y', 'p > b', 'li + li', 'li ~ :last-child', ':scope > *', ':not(p, .x)', ':is(ul, p) :first-child', ':has(> b)', 'li:has(+ #b)', ':has(i)',
  '[title^="t" i]', ':nth-child(2n)', ':nth-last-of-type(1)', ':only-child', ':empty', 'clipPath', ':checked:required', 'p::before', 'B', ':root', '.\\78', 'p:contains(a)', 'p >', '[a!=b]',
];
const names = ['id', 'class', 'TITLE', 'data-some-name'];
const values = ['a', 'b', 'x y', '', '"<&'];
const positions = ['beforebegin', 'afterbegin', 'beforeend', 'afterend'];

const lines = [];
for (let round = 0; round < 40; round++) {
  const stage = document.body.appendChild(document.createElement('div'));
  const top = stage.appendChild(Object.assign(document.createElement('div'), { innerHTML: pick(markups) + pick(markups) }));
  const nodes = [top, document.createDocumentFragment()];
  const lists = [top.childNodes, top.children, top.getElementsByTagName('p'), top.getElementsByClassName('x'), nodes[1].childNodes];

  const describe = (value) => {
    if (value instanceof Node) return `${value.nodeName}@${nodes.includes(value) ? nodes.indexOf(value) : nodes.push(value) - 1}`;
    return value && typeof value === 'object' ? `[${Array.from(value, describe)}]` : JSON.stringify(value);
  };
  const node = () => pick(nodes);
  const element = () => pick(nodes.filter((each) => each instanceof Element));
  const html = () => pick(nodes.filter((each) => each instanceof HTMLElement && !each.matches('input, br')));
  const items = () => Array.from({ length: below(3) }, () => (below(3) ? document.createElement('u') : 'text'));
  const steps = {
    create: () => pick([() => document.createElement(pick(['P', 'template', 'x-y'])), () => new Text('new'), () => new Comment('c')])(),
    appendChild: () => node().appendChild(node()),
    insertBefore: (parent = node()) => parent.insertBefore(node(), below(9) ? parent.lastChild : node()),
    replaceChild: (child = node()) => child.parentNode?.replaceChild(node(), child),
    removeChild: (parent = node()) => parent.removeChild(parent.firstChild ?? node()),
    beside: () => element()[pick(['before', 'after', 'replaceWith', 'append', 'prepend', 'replaceChildren'])](...items()),
    cloneNode: () => node().cloneNode(below(2) > 0),
    innerHTML: () => (html().innerHTML = pick(markups)),
    insertAdjacentHTML: () => html().insertAdjacentHTML(pick(positions), pick(markups)),
    textContent: () => (node().textContent = pick(values)),
    splitText: () => node().splitText?.(below(4)),
    replaceData: () => node().replaceData?.(below(4), below(3), 'z'),
    normalize: () => node().normalize(),
    setAttribute: () => element().setAttribute(pick(names), pick(values)),
    toggleAttribute: () => element().toggleAttribute(pick(names)),
    classList: () => html().classList.toggle('x'),
    attributes: () => Array.from(element().attributes, ({ name, localName, value }) => [name, localName, value]),
    walk: (from = node()) => [from.firstChild, from.lastChild, from.nextSibling, from.previousElementSibling, from.parentElement, from.childNodes, from.content, from.isConnected],
    compare: (a = node(), b = node(), position = a.compareDocumentPosition(b)) => [position & 1 || position, a.contains(b), a.isEqualNode(b)],
    select: (selector = pick(selectors)) => [selector, element().querySelectorAll(selector), nodes[1].querySelector(selector)],
    closest: (selector = pick(selectors)) => [selector, element().matches(selector), nodes.at(-1).closest?.(selector)?.nodeName],
    getElementById: () => document.getElementById(pick(values)),
    read: (of = node()) => [of.outerHTML, of.textContent, of.nodeValue, of.ownerDocument === document],
  };

  for (let i = 0; i < 100; i++) {
    const name = pick(Object.keys(steps));
    let outcome;
    try {
      outcome = describe(steps[name]());
    } catch (error) {
      outcome = error.name;
    }
    lines.push(`step ${round}.${i} ${name}: ${outcome} ${describe(lists)} ${JSON.stringify(stage.innerHTML)}`);
  }
  stage.remove();
}
done(`\n${lines.join('\n')}\n`);
