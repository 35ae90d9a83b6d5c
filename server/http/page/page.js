// Labels, file names and errors are other people's text: they reach the page only as textContent.

const STAGES = {
  queue: "#94a0b2",
  decode: "#5aa9ff",
  preprocess: "#b78cff",
  network: "#2fd6a3",
  postprocess: "#ffc252",
};
const MAX_DETECTIONS = 300;
const JPEG_QUALITY = 0.92;
const WEBCAM_RETRY_MS = 500;

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((it) => [it.id, it]));

let picture = null; // {name, bitmap, jpeg}: the last one that was chosen.
let reply = null; // For the picture on show.
let webcam = null; // Its MediaStream, while it runs.
let turn = 0; // Rises with each request, so that a late reply is dropped.
const colors = new Map();

// The server.

async function post(path, body) {
  const headers = ui.token.value ? { authorization: `Bearer ${ui.token.value}` } : {};
  const response = await fetch(`v1/vision/${path}`, { method: "POST", headers, body }).catch(() => {
    throw new Error("the server cannot be reached");
  });
  const answer = await response.json();
  ui.login.hidden = response.status !== 401;
  if (answer.success) return answer;
  const asks = response.status === 401 && !ui.token.value;
  throw new Error(asks ? "this server needs a token" : answer.error);
}

async function listModels() {
  const { models } = await post("custom/list");
  ui.model.replaceChildren(...models.map((name) => new Option(name, name)));
  ui.model.hidden = false;
}

// It asks for all that the slider can show, which then needs no further request.
async function detect() {
  if (!picture) return;
  const [sent, mine] = [picture, ++turn];
  const form = new FormData();
  form.set("min_confidence", ui.threshold.min);
  form.set("max_detections", MAX_DETECTIONS);
  form.set("image", sent.jpeg);
  const path = ui.model.value ? `custom/${encodeURIComponent(ui.model.value)}` : "detection";
  let answer = null;
  try {
    answer = await post(path, form);
  } finally {
    if (mine === turn) show(sent, answer);
  }
}

// Pictures.

async function toJpeg(bitmap) {
  const canvas = new OffscreenCanvas(bitmap.width, bitmap.height);
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  return canvas.convertToBlob({ type: "image/jpeg", quality: JPEG_QUALITY });
}

// Other formats are converted: the server sees what the browser shows, and turned the same way.
async function openFile(file) {
  if (!file) return;
  stopWebcam();
  const mine = ++turn;
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`this browser cannot read ${file.name} as a picture`);
  });
  const isJpeg = new Uint8Array(await file.slice(0, 2).arrayBuffer()).join() === "255,216";
  const jpeg = isJpeg ? file : await toJpeg(bitmap);
  if (mine !== turn) return;
  picture = { name: file.name, bitmap, jpeg };
  await detect();
}

// One frame at a time, each shown with its own boxes.
async function runWebcam() {
  if (!navigator.mediaDevices) throw new Error("browsers offer the webcam only to localhost or HTTPS");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 1280 } });
  stopWebcam();
  webcam = stream;
  stream.getTracks()[0].onended = stopWebcam;
  ui.webcam.ariaPressed = true;
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  while (webcam === stream) {
    const bitmap = await createImageBitmap(video);
    const jpeg = await toJpeg(bitmap);
    if (webcam !== stream) break;
    picture = { name: "Webcam", bitmap, jpeg };
    if (!(await attempt(detect))) await new Promise((resume) => setTimeout(resume, WEBCAM_RETRY_MS));
    await new Promise(requestAnimationFrame); // A hidden tab pauses here.
  }
}

function stopWebcam() {
  webcam?.getTracks().forEach((track) => track.stop());
  webcam = null;
  ui.webcam.ariaPressed = false;
}

// Drawing.

function element(tag, { color, style, ...properties }, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  if (color) made.style.setProperty("--color", color);
  made.append(...children);
  return made;
}

function row(color, name, value) {
  const label = element("span", { className: "name", textContent: name });
  return element("li", { color }, label, element("span", { textContent: value }));
}

// The golden angle keeps the hues apart.
function colorOf(label) {
  if (!colors.has(label)) colors.set(label, `hsl(${162 + colors.size * 137.5} 80% 62%)`);
  return colors.get(label);
}

function box({ label, confidence, x_min, y_min, x_max, y_max }) {
  const across = (pixels) => `${(100 * pixels) / reply.image_width}%`;
  const down = (pixels) => `${(100 * pixels) / reply.image_height}%`;
  const style = { left: across(x_min), top: down(y_min), width: across(x_max - x_min), height: down(y_max - y_min) };
  const tag = element("span", { textContent: `${label} ${confidence.toFixed(2)}` });
  // The tag goes where the picture has room for it.
  tag.classList.toggle("above", y_min > reply.image_height / 16);
  tag.classList.toggle("right", x_min > reply.image_width * 0.75);
  return element("div", { className: "box", style, color: colorOf(label) }, tag);
}

function showObjects() {
  const threshold = ui.threshold.valueAsNumber;
  const kept = reply?.predictions.filter((it) => it.confidence >= threshold) ?? [];
  ui["threshold-value"].textContent = threshold.toFixed(2);
  ui.count.textContent = reply ? kept.length : "–";
  ui.objects.replaceChildren(...kept.map((it) => row(colorOf(it.label), it.label, it.confidence.toFixed(2))));
  ui.boxes.replaceChildren(...kept.map(box).reverse()); // The strongest lies on top.
}

function showTimes() {
  const stages = Object.entries(STAGES).map(([name, color]) => ({ name, color, ms: reply?.timing_ms[name] ?? 0 }));
  const total = stages.reduce((sum, { ms }) => sum + ms, 0);
  const text = (ms) => (reply ? `${ms.toFixed(1)} ms` : "–");
  ui.total.textContent = text(total);
  ui.bar.replaceChildren(...stages.map(({ color, ms }) => element("div", { color, style: { flex: `${ms * 1000} 0 0` } })));
  ui.stages.replaceChildren(...stages.map(({ name, color, ms }) => row(color, name, text(ms))));
}

function show({ name, bitmap }, answer) {
  const { width, height } = bitmap;
  Object.assign(ui.picture, { width, height }).getContext("2d").drawImage(bitmap, 0, 0);
  ui.frame.style.setProperty("--aspect", width / height);
  ui.caption.textContent = `${name} · ${width} × ${height}`;
  ui.invitation.hidden = true;
  ui.frame.hidden = false;
  reply = answer;
  showObjects();
  showTimes();
}

// Shows why the action failed, and returns whether it went well.
async function attempt(action) {
  try {
    await action();
    ui.notice.hidden = true;
  } catch (error) {
    ui.error.textContent = error.message;
    ui.notice.hidden = false;
  }
  return ui.notice.hidden;
}

// Events.

ui.open.onclick = () => ui.file.click();
ui.file.onchange = () => {
  const [file] = ui.file.files;
  ui.file.value = ""; // So that the same file can be opened again.
  attempt(() => openFile(file));
};
ui.webcam.onclick = () => (webcam ? stopWebcam() : attempt(runWebcam));
ui.model.onchange = () => attempt(detect);
ui.threshold.oninput = showObjects;
ui.login.onsubmit = (event) => {
  event.preventDefault();
  attempt(() => listModels().then(detect));
};
document.onpaste = ({ clipboardData: { files } }) => {
  if (files.length) attempt(() => openFile(files[0]));
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  attempt(() => openFile(event.dataTransfer.files[0]));
};

showObjects();
showTimes();
attempt(listModels);
