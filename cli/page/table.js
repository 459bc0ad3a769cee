// A table that sorts. It has elements only for the rows in view, so its length costs nothing.

class Table {
  static ROW_HEIGHT = 26; // as in page.css

  constructor(scroller, view) {
    Object.assign(this, { scroller, view, items: [] });
    [this.head, this.body] = scroller.children;
    scroller.onscroll = () => this.repaint();
    new ResizeObserver(() => this.repaint()).observe(scroller);
  }

  /** `list` has `items` and `columns`, and keeps its `order` from one showing to the next. */
  show(list = this.list) {
    this.list = list;
    const { column, direction } = list.order;
    const compare = (a, b) => (column.text ? Table.collator.compare(a ?? "", b ?? "") : (a ?? -1) - (b ?? -1));
    this.items = list.items.filter((item) => this.view.matches(item));
    this.items.sort((a, b) => direction * compare(column.value(a), column.value(b)));
    this.scroller.style.setProperty("--columns", list.columns.map((each) => each.width).join(" "));
    this.head.replaceChildren(...list.columns.map((each) => this.heading(each)));
    this.scroller.scrollTop = 0;
    this.repaint();
  }

  static collator = new Intl.Collator("en", { numeric: true });

  heading(column) {
    const { order } = this.list;
    const onclick = () => {
      this.list.order = { column, direction: order.column === column ? -order.direction : firstDirection(column) };
      this.show();
    };
    const ariaSort = order.column !== column ? null : order.direction > 0 ? "ascending" : "descending";
    return element("button", { role: "columnheader", className: column.text ? "" : "number", ariaSort, onclick }, column.title);
  }

  row(item) {
    const cells = this.list.columns.map((column) => {
      const value = column.value(item) ?? "";
      const properties = { role: "cell", className: column.text ? "" : "number", title: column.text ? value : "" };
      return element("div", properties, ...[value === "" ? "" : (column.show?.(value, item) ?? value)].flat());
    });
    const onclick = () => this.view.select(item);
    return element("div", { role: "row", ariaSelected: item === this.view.selected, onclick }, ...cells);
  }

  repaint() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(Math.floor(scrollTop / Table.ROW_HEIGHT) - 10, 0);
    const shown = this.items.slice(first, first + Math.ceil(clientHeight / Table.ROW_HEIGHT) + 20);
    this.body.style.height = `${this.items.length * Table.ROW_HEIGHT}px`;
    this.body.style.paddingTop = `${Math.min(first, this.items.length) * Table.ROW_HEIGHT}px`;
    this.body.replaceChildren(...shown.map((item) => this.row(item)));
  }

  reveal(item) {
    const index = this.items.indexOf(item);
    if (index < 0) return;
    const { scroller } = this;
    const top = index * Table.ROW_HEIGHT;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + 2 * Table.ROW_HEIGHT - scroller.clientHeight), top);
  }

  /** The item that is `by` rows after the selected one. */
  neighbour(by) {
    return this.items[this.items.indexOf(this.view.selected) + by];
  }
}

/** Text and serial numbers go up at first, and figures down. */
const firstDirection = (column) => (column.text || column.title === "#" ? 1 : -1);
