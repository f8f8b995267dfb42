interactions: null # pairs of columns, as in [[arm,age]]
splines: null # how many knots, as in {age: 4}, or where, as in {age: [50,60,70]}
