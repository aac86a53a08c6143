<script>
  let items = $state([]);
  const total = $derived(items.reduce((sum, item) => sum + item.price, 0));
  $effect(() => { fetch('items.json').then((r) => r.json()).then((got) => { items = got; }); });
</script>

<h1>Shop</h1>
{#each items as item (item.name)}<p class:dear={item.price > 20}>{item.name} {@html `<b>${item.price}</b>`}</p>{:else}<p>Nothing yet</p>{/each}
<button onclick={() => items.pop()}>Total {total}</button>
