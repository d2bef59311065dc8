# For tests that take their commands from a page of docs/recipes/.

# block RECIPE LANGUAGE: the recipe's code in that language.
block() {
    sed -n "/^\`\`\`$2\$/,/^\`\`\`\$/{/^\`\`\`/d;p}" "$TOP/docs/recipes/$1.md"
}
