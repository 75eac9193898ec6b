// Shows the <title> of a chart's nearest shape as a tooltip, on hover, on touch and with the arrow keys.

function measureDistance(shape, event) {
  const box = shape.getBoundingClientRect();
  const dx = Math.max(box.left - event.clientX, event.clientX - box.right, 0);
  const dy = Math.max(box.top - event.clientY, event.clientY - box.bottom, 0);
  // Among overlapping shapes, the narrowest wins.
  return Math.hypot(dx, dy) + box.width / 1e4;
}

function addTooltip(chart) {
  const texts = new Map();
  for (const title of chart.querySelectorAll("title")) {
    texts.set(title.parentElement, title.textContent);
    title.remove();
  }
  if (!texts.size) return;
  const shapes = [...texts.keys()];
  const tooltip = Object.assign(document.createElement("div"), { className: "chart-tooltip", hidden: true, role: "status" });
  let activeShape = null;

  function activateShape(shape) {
    activeShape?.classList.remove("is-active");
    activeShape = shape;
    tooltip.hidden = !shape;
    if (!shape) return;
    shape.classList.add("is-active");
    tooltip.textContent = texts.get(shape);
    const frame = chart.getBoundingClientRect();
    const box = shape.getBoundingClientRect();
    const center = box.left + box.width / 2 - frame.left;
    const left = center > frame.width / 2 ? center - tooltip.offsetWidth - 14 : center + 14;
    tooltip.style.left = `${Math.max(0, Math.min(left, frame.width - tooltip.offsetWidth))}px`;
  }

  function activateNearestShape(event) {
    const distances = shapes.map((shape) => measureDistance(shape, event));
    activateShape(shapes[distances.indexOf(Math.min(...distances))]);
  }

  Object.assign(chart, { tabIndex: 0, role: "group", ariaLabel: "Chart. The arrow keys show its values." });
  chart.append(tooltip);
  chart.addEventListener("pointermove", activateNearestShape);
  chart.addEventListener("pointerdown", activateNearestShape);
  chart.addEventListener("pointerleave", (event) => event.pointerType === "touch" || activateShape(null));
  chart.addEventListener("blur", () => activateShape(null));
  chart.addEventListener("keydown", (event) => {
    const index = shapes.indexOf(activeShape);
    const nextIndex = { ArrowLeft: Math.max(index, 0) - 1, ArrowRight: (index + 1) % shapes.length, Home: 0, End: -1 }[event.key];
    if (event.key === "Escape") activateShape(null);
    if (nextIndex === undefined) return;
    event.preventDefault();
    activateShape(shapes.at(nextIndex));
  });
}

document.querySelectorAll(".chart").forEach(addTooltip);
