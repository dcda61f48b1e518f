// Starts the page.
import { connectControls } from "./controls.js";
import { byId } from "./dom.js";
import { letPointsBeEdited, letStartBeMoved } from "./editing.js";
import { Playground } from "./playground.js";

function startPage() {
  const playground = new Playground(JSON.parse(byId("table").textContent));
  connectControls(playground);
  letPointsBeEdited(playground.charts.data, playground);
  letStartBeMoved(playground.charts.surface, playground);
  playground.visit(location.hash);

  const redraw = () => {
    playground.frameSurface();
    playground.draw();
  };
  window.onresize = redraw;
  window.matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
}

startPage();
