# Ovarian cancer: 194 patients, 16,048 genes. Downloaded once.
_target_: survlab.data.datasets.ovarian.CuratedOvarian
name: ovarian1
file: GSE49997_eset.rda
checksum: git:8187e50d3c0764ffefebfe96fa148b071dd42498
