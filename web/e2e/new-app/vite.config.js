// React gets a chunk of its own, so that the rest can be weighed.
const groups = [{ name: "react", test: /node_modules\/(react|react-dom|scheduler)\// }];

export default { build: { rolldownOptions: { output: { codeSplitting: { groups } } } } };
