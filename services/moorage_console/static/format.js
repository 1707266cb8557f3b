// Figures, amounts and times, for people.

const BYTES = /^(memory|ephemeral-storage|hugepages-.*)$/;
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const whole = new Intl.NumberFormat("en-US");
const short = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** The log's own time, which the latest status sets. */
export const clock = { now: Date.now() };

export const number = (value) => (Math.abs(value) < 100 ? short.format(value) : whole.format(Math.round(value)));
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (fraction) => `${Math.round(fraction * 100)}%`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const words = (name) => name.replace(/([a-z])([A-Z])|-/g, "$1 $2").toLowerCase();
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function resource(name) {
  if (name.endsWith("/gpu")) return name.startsWith("nvidia.com") ? "GPU" : name;
  return { cpu: "CPU", memory: "Memory", pods: "Pods", "ephemeral-storage": "Storage" }[name] ?? name;
}

export function amount(name, value = 0) {
  if (name === "cpu") return number(value / 1000);
  if (!BYTES.test(name) || !value) return number(value);
  const power = Math.floor(Math.log2(Math.abs(value)) / 10);
  return `${number(value / 1024 ** power)} ${UNITS[power]}`;
}

export function amounts(byName) {
  const named = Object.entries(byName).filter(([name]) => name !== "pods");
  const unit = (name) => (name === "memory" ? "" : ` ${resource(name)}`);
  return named.map(([name, value]) => amount(name, value) + unit(name)).join(" · ");
}

export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  if (seconds < 90) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 90) return `${minutes} min`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

export const age = (time) => duration(clock.now - time);
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const timeOfDay = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
