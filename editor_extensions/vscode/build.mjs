import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const common = { bundle: true, minify: true, metafile: true, outdir: "dist", target: "es2023" };
const bundles = await Promise.all([
  build({ ...common, entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"] }),
  build({
    ...common,
    entryPoints: ["webview/chat.tsx", "webview/chat.css"],
    loader: { ".ttf": "file" },
    assetNames: "[name]",
  }),
]);

// The bundled libraries' licences must travel with their code.
const inputs = bundles.flatMap((bundle) => Object.keys(bundle.metafile.inputs));
const folders = new Set(
  inputs.flatMap((path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []),
);
const licences = [...folders].flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => /^licen[cs]e/i.test(name))
    .map(
      (name) => `# ${folder.split("node_modules/").at(-1)}\n\n${readFileSync(`${folder}/${name}`)}`,
    ),
);
writeFileSync("dist/licences.txt", [readFileSync("../../LICENSE"), ...licences].join("\n\n"));
