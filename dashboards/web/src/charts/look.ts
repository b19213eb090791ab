/** Colours and axis styles. A canvas cannot read the style sheet's variables, so each theme is spelled out here. */
import { format } from "echarts/core";
import { theme } from "../state/preferences";

const LOOKS = {
  light: {
    series: [
      "#2f6fe4",
      "#0fa595",
      "#e8890c",
      "#8b5cf6",
      "#e0457b",
      "#65a30d",
      "#0ea5e9",
      "#b4532a",
      "#c026d3",
      "#ca9f04",
    ],
    text: "#1b2333",
    plain: "#667085",
    line: "#e4e8ef",
    surface: "#ffffff",
    other: "#b4bccb",
    good: "#12805c",
    warn: "#b26a00",
    bad: "#d12f3f",
    info: "#2f6fe4",
  },
  dark: {
    series: [
      "#5b9bff",
      "#2dd4bf",
      "#fbaa3c",
      "#a78bfa",
      "#f772a1",
      "#a3d94a",
      "#56ccf9",
      "#e08a62",
      "#e879f9",
      "#ecd04c",
    ],
    text: "#e5e9f2",
    plain: "#94a0b8",
    line: "#262f42",
    surface: "#151b29",
    other: "#4d5870",
    good: "#3ecf9a",
    warn: "#f5b13d",
    bad: "#ff6b79",
    info: "#6ea8ff",
  },
};

export const look = () => LOOKS[theme.get()];
export const seriesColour = (index: number) => look().series[index % look().series.length] as string;

export function echartsTheme() {
  const { series, text, plain, line, surface } = look();
  const axis = {
    axisLine: { lineStyle: { color: line } },
    axisTick: { show: false },
    axisLabel: { color: plain, hideOverlap: true },
    nameTextStyle: { color: plain },
    splitLine: { lineStyle: { color: line } },
  };
  return {
    color: series,
    textStyle: { color: text, fontFamily: getComputedStyle(document.body).fontFamily },
    grid: { left: 8, right: 16, top: 24, bottom: 8 },
    legend: { textStyle: { color: text }, inactiveColor: line, pageTextStyle: { color: plain }, icon: "circle" },
    tooltip: { backgroundColor: surface, borderColor: line, textStyle: { color: text, fontSize: 12 }, confine: true },
    timeAxis: axis,
    valueAxis: axis,
    logAxis: axis,
    categoryAxis: axis,
  };
}

/** A tooltip's HTML. Every piece of text is escaped here, and no other code builds markup. */
export function tip(title: string, lines: { colour?: string; text: string; value?: string }[] = []): string {
  const { encodeHTML } = format;
  const rows = lines.map(({ colour, text, value = "" }) => {
    const dot = colour ? `<i class="dot" style="background:${encodeHTML(colour)}"></i>` : "";
    return `<div><span>${dot}${encodeHTML(text)}</span><b>${encodeHTML(value)}</b></div>`;
  });
  return `<div class="tip"><strong>${encodeHTML(title)}</strong>${rows.join("")}</div>`;
}
