; Something of everything that examples/lisp can do.

(define range (lambda (from to) (if (< from to) (cons from (range (+ from 1) to)) '())))
(define map (lambda (f list) (if list (cons (f (car list)) (map f (cdr list))) '())))
(define fold (lambda (f total list) (if list (fold f (f total (car list)) (cdr list)) total)))
(map (lambda (n) (* n n)) (range 1 8))
(fold + 0 (range 0 200))

; Each counter has a variable of its own.
(define make-counter (lambda (n) (lambda () (set! n (+ n 1)) n)))
(define a (make-counter 0))
(define b (make-counter 100))
(a)
(cons (a) (b))

; A tail call needs no stack.
(define count-down (lambda (n) (if (= n 0) 'done (count-down (- n 1)))))
(count-down 12000)

; A float is its own bits, even one that looks like an address.
(cons (/ 1 4) (cons (* 1.5 2) (* 7e-310 1)))
(* (complex 1 2) (complex 3 -1))

; A coroutine keeps its place, however deep, while others run.
(define walk (lambda (list) (if list (cons (yield (car list)) (walk (cdr list))) '())))
(define small (coroutine walk))
(define large (coroutine walk))
(cons (resume small (range 1 3)) (resume large (range 100 200)))
(collect)
(cons (resume small 'a) (resume large 'b))
(resume small 'c)

; An entry goes when its key does, although its value refers to the key.
(define notes (weak-table))
(define keys (map (lambda (n) (cons n n)) (range 0 40)))
(car (car (map (lambda (key) (put! notes key (cons 'about key))) keys)))
(count notes)
(set! keys (cons (car keys) '()))
(collect)
(cons (count notes) (get notes (car keys)))

(cons (swap-car! keys 'other 1) (swap-car! keys (car keys) 2))
(swap-car! keys 2 (cons 3 4))
(car keys)
