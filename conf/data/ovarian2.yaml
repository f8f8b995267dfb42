# Ovarian cancer: 58 patients, 19,816 genes. Downloaded once.
_target_: survlab.data.datasets.ovarian.CuratedOvarian
name: ovarian2
file: GSE30161_eset.rda
checksum: git:b7ce33d853ff2917ffb6ded964ecdeabd44e4552
