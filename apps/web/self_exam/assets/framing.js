// The alignment guide. The preview and the crop are both cut from `region()`, so they match.
import { element, onDrag } from "./elements.js";

// The preview is this much wider than the solid frame. page.css places the frame to match.
const SURROUND = 1.25;
const PREVIEW_WIDTH = 720;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Framing {
  // `source` is a playing video or a decoded image.
  constructor(source, { aspect, mirrored = false }) {
    Object.assign(this, { source, aspect, mirrored, zoom: 1, centre: [0.5, 0.5] });
    this.live = source instanceof HTMLVideoElement;
    this.canvas = element("canvas", { width: PREVIEW_WIDTH, height: PREVIEW_WIDTH / aspect });
    const frame = element("div", { className: "frame" }, element("div", { className: "outline" }));
    this.stage = element("div", { className: "stage" }, this.canvas, frame);
    const slider = element("input", { type: "range", min: 1, max: 5, step: 0.05, value: 1 });
    slider.oninput = () => this.move(0, 0, slider.valueAsNumber);
    this.zoomControl = element("label", { className: "zoom" }, "Zoom", slider);
    if (!this.live) this.allowMoving();
    this.paint();
  }

  allowMoving() {
    Object.assign(this.stage, { tabIndex: 0, role: "application" });
    this.stage.ariaLabel = "Your photograph. Drag it, or use the arrow keys.";
    onDrag(this.stage, ([x0, y0], [x1, y1]) => this.move(x0 - x1, y0 - y1));
    this.stage.onkeydown = (event) => {
      const step = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
      if (!step[event.key]) return;
      event.preventDefault();
      this.move(...step[event.key].map((way) => way / 20));
    };
  }

  get size() {
    const { videoWidth, videoHeight, naturalWidth, naturalHeight } = this.source;
    return this.live ? [videoWidth, videoHeight] : [naturalWidth, naturalHeight];
  }

  // The solid frame in the source's pixels: centre x, centre y, width, height.
  region() {
    const [width, height] = this.size;
    const across = Math.min(width, height * this.aspect) / this.zoom / (this.live ? SURROUND : 1);
    const down = across / this.aspect;
    const x = clamp(this.centre[0] * width, across / 2, width - across / 2);
    const y = clamp(this.centre[1] * height, down / 2, height - down / 2);
    return [x, y, across, down];
  }

  move(right, lower, zoom = this.zoom) {
    const [[x, y, across, down], [width, height]] = [this.region(), this.size];
    this.centre = [(x + right * across * SURROUND) / width, (y + lower * down * SURROUND) / height];
    this.zoom = zoom;
    this.paint();
  }

  paint() {
    this.draw(this.canvas, SURROUND);
    if (this.live && this.source.srcObject.active) requestAnimationFrame(() => this.paint());
  }

  draw(canvas, surround) {
    const [x, y, across] = this.region();
    const scale = canvas.width / (across * surround);
    const pen = canvas.getContext("2d");
    pen.resetTransform();
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.imageSmoothingQuality = "high";
    pen.setTransform(this.mirrored ? -scale : scale, 0, 0, scale, canvas.width / 2, canvas.height / 2);
    pen.drawImage(this.source, -x, -y);
  }

  // Only these pixels leave the phone: not the rest of the face, and not where it was taken.
  crop(longestSide) {
    const [, , across, down] = this.region();
    const scale = Math.min(1, longestSide / Math.max(across, down));
    const [width, height] = [across, down].map((side) => Math.max(1, Math.round(side * scale)));
    const canvas = element("canvas", { width, height });
    this.draw(canvas, 1);
    return canvas.toDataURL("image/jpeg", 0.92);
  }
}

export async function openCamera(facing) {
  const wanted = { facingMode: facing, width: { ideal: 1920 }, height: { ideal: 1440 } };
  const video = element("video", { muted: true, playsInline: true });
  video.srcObject = await navigator.mediaDevices.getUserMedia({ video: wanted });
  await video.play();
  return video;
}

export function closeCamera(video) {
  video?.srcObject.getTracks().forEach((track) => track.stop());
}

export async function openFile(file) {
  const image = element("img", { src: URL.createObjectURL(file) });
  try {
    await image.decode();
    return image;
  } finally {
    URL.revokeObjectURL(image.src);
  }
}
