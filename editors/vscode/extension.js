const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("causalLogic").get("command"), args: ["lsp"] };
  client = new LanguageClient("causalLogic", "Causal logic", server, { documentSelector: [{ language: "causal-logic" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
