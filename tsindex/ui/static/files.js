// A query file, dropped on the page or chosen in a dialog.

import { showError } from "./answer.js";
import { upload } from "./api.js";
import { $ } from "./dom.js";
import { ask } from "./state.js";

async function find(file) {
  try {
    const { upload: key, count } = await upload(file);
    ask("find", { upload: key, items: count });
  } catch (error) {
    ask(null);
    showError(error);
  }
}

$("choose-file").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  if (target.files.length) find(target.files[0]);
  target.value = "";
};

document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("drop-target").hidden = false;
};
$("drop-target").ondragleave = () => ($("drop-target").hidden = true);
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  $("drop-target").hidden = true;
  find(event.dataTransfer.files[0]);
};
